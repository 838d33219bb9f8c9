from repocrew.simulator.errors import Json
from repocrew.simulator.serializers.accounts import team, user
from repocrew.simulator.serializers.issues import authored, item, pull_links, reaction_counts
from repocrew.simulator.serializers.repos import repository
from repocrew.simulator.state import SimPull, SimRepo, SimReview, SimReviewComment


def _hrefs(**urls: str) -> Json:
    return {"_links": {name: {"href": url} for name, url in urls.items()}}


def _end(repo: SimRepo, ref: str, sha: str) -> Json:
    return {
        "label": f"{repo.owner.login}:{ref}",
        "ref": ref,
        "sha": sha,
        "repo": repository(repo),
        "user": user(repo.owner),
    }


def simple_pull(pull: SimPull) -> Json:
    """Render a pull request without its counts, as lists and review deliveries do."""
    repo, comparison, data = pull.repo, pull.comparison, item(pull)
    del data["comments"]
    urls = {
        "issue": f"{repo.url}/issues/{pull.number}",
        "commits": f"{pull.url}/commits",
        "review_comments": f"{pull.url}/comments",
        "review_comment": f"{repo.url}/pulls/comments{{/number}}",
        "statuses": f"{repo.url}/statuses/{comparison.head_sha}",
    }
    return {
        **data,
        **pull_links(pull),
        **{f"{name}_url": url for name, url in urls.items()},
        **_hrefs(self=pull.url, html=pull.html_url, comments=data["comments_url"], **urls),
        "base": _end(repo, pull.base_ref, comparison.base_sha),
        "head": _end(pull.head_repo, pull.head_ref, comparison.head_sha),
        "draft": pull.draft,
        "merge_commit_sha": pull.merge_commit_sha,
        "auto_merge": None,
        "requested_reviewers": [user(reviewer) for reviewer in pull.requested_reviewers],
        "requested_teams": [team(each) for each in pull.requested_teams],
    }


def pull(pull: SimPull, mergeable: bool | None = None) -> Json:
    files = pull.comparison.diff.files.values()
    return simple_pull(pull) | {
        "additions": sum(file.additions for file in files),
        "deletions": sum(file.deletions for file in files),
        "changed_files": len(files),
        "commits": pull.comparison.commits,
        "comments": len(pull.comments),
        "review_comments": len(pull.review_comments),
        "maintainer_can_modify": pull.maintainer_can_modify,
        "mergeable": mergeable,
        "mergeable_state": {True: "clean", False: "dirty", None: "unknown"}[mergeable],
        "merged": pull.merged_by is not None,
        "merged_by": user(pull.merged_by) if pull.merged_by else None,
    }


def minimal_pull(pull: SimPull) -> Json:
    def end(repo: SimRepo, ref: str, sha: str) -> Json:
        return {"ref": ref, "sha": sha, "repo": {"id": repo.id, "url": repo.url, "name": repo.name}}

    return {
        "id": pull.id,
        "number": pull.number,
        "url": pull.url,
        "head": end(pull.head_repo, pull.head_ref, pull.comparison.head_sha),
        "base": end(pull.repo, pull.base_ref, pull.comparison.base_sha),
    }


def review(review: SimReview) -> Json:
    html_url = f"{review.pull.html_url}#pullrequestreview-{review.id}"
    data = authored(review)
    del data["created_at"], data["updated_at"]
    return {
        **data,
        **_hrefs(html=html_url, pull_request=review.pull.url),
        **({} if review.state == "PENDING" else {"submitted_at": review.created_at}),
        "body": review.body or "",
        "state": review.state,
        "commit_id": review.commit_id,
        "html_url": html_url,
        "pull_request_url": review.pull.url,
    }


def review_comment(comment: SimReviewComment) -> Json:
    thread = comment.thread
    original, current, first = thread.original, thread.current, thread.comments[0]
    url = f"{comment.repo.url}/pulls/comments/{comment.id}"
    html_url = f"{thread.pull.html_url}#discussion_r{comment.id}"
    return {
        **authored(comment),
        **_hrefs(self=url, html=html_url, pull_request=thread.pull.url),
        **({} if comment is first else {"in_reply_to_id": first.id}),
        "url": url,
        "html_url": html_url,
        "pull_request_url": thread.pull.url,
        "pull_request_review_id": comment.review.id,
        "reactions": reaction_counts(comment, url),
        "path": original.path,
        "diff_hunk": original.diff_hunk,
        "subject_type": "line" if original.line else "file",
        "side": original.side,
        "start_side": original.start_side,
        "commit_id": (current or original).commit_id,
        "line": (current.line or 1) if current else None,
        "start_line": current.start_line if current else None,
        "position": current.position if current else None,
        "original_commit_id": original.commit_id,
        "original_line": original.line or 1,
        "original_start_line": original.start_line,
        "original_position": original.position,
    }
