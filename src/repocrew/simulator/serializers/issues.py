from urllib.parse import quote

from repocrew.simulator.errors import Json
from repocrew.simulator.serializers.accounts import dated, identity, links, user
from repocrew.simulator.state import (
    AuthoredEntity,
    IssueComment,
    LabelEvent,
    Reaction,
    SimIssue,
    SimLabel,
    SimPull,
    SimRepo,
)

REACTIONS = ["+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes"]


def association(post: AuthoredEntity) -> str:
    """Memberships are private, so a member shows as a mere contributor, as on GitHub."""
    if post.user is post.repo.owner:
        return "OWNER"
    if post.user in post.repo.owner.members:
        return "CONTRIBUTOR"
    return "COLLABORATOR" if post.user in post.repo.collaborators else "NONE"


def authored(post: AuthoredEntity) -> Json:
    return dated(post) | {
        "user": user(post.user),
        "body": post.body,
        "author_association": association(post),
    }


def reaction_counts(post: AuthoredEntity, url: str) -> Json:
    given = [reaction.content for reaction in post.reactions]
    counts = {content: given.count(content) for content in REACTIONS}
    return {"url": f"{url}/reactions", "total_count": len(given), **counts}


def reaction(reaction: Reaction) -> Json:
    return identity(reaction) | {
        "user": user(reaction.user),
        "content": reaction.content,
        "created_at": reaction.created_at,
    }


def label(repo: SimRepo, label: SimLabel) -> Json:
    return identity(label) | {
        "url": f"{repo.url}/labels/{quote(label.name)}",
        "name": label.name,
        "color": label.color,
        "description": label.description,
        "default": False,
        **dict.fromkeys(["archived_at", "archived_by"]),
    }


def label_event(repo: SimRepo, event: LabelEvent) -> Json:
    return identity(event) | {
        "url": f"{repo.url}/issues/events/{event.id}",
        "event": event.action,
        "actor": user(event.actor),
        "label": {"name": event.label.name, "color": event.label.color},
        "created_at": event.created_at,
        **dict.fromkeys(["commit_id", "commit_url", "performed_via_github_app"]),
    }


def item(issue: SimIssue) -> Json:
    """Render the fields that issues and pull requests have in common."""
    assignees = [user(assignee) for assignee in issue.assignees]
    return authored(issue) | {
        "number": issue.number,
        "title": issue.title,
        "state": issue.state,
        "html_url": issue.html_url,
        "labels": [label(issue.repo, each) for each in issue.labels],
        "assignee": assignees[0] if assignees else None,
        "assignees": assignees,
        "comments": len(issue.comments),
        "comments_url": f"{issue.repo.url}/issues/{issue.number}/comments",
        "closed_at": issue.closed_at,
        "locked": False,
        **dict.fromkeys(["milestone", "active_lock_reason"]),
    }


def pull_links(pull: SimPull) -> Json:
    return {
        "url": pull.url,
        "html_url": pull.html_url,
        "diff_url": f"{pull.html_url}.diff",
        "patch_url": f"{pull.html_url}.patch",
        "merged_at": pull.closed_at if pull.merged_by else None,
    }


def issue(issue: SimIssue) -> Json:
    url = f"{issue.repo.url}/issues/{issue.number}"
    data = item(issue) | {
        "url": url,
        "repository_url": issue.repo.url,
        "state_reason": issue.state_reason,
        "reactions": reaction_counts(issue, url),
        **links(url, ["events", "labels"]),
    }
    if isinstance(issue, SimPull):
        data |= {"draft": issue.draft, "pull_request": pull_links(issue)}
    return data


def comment(comment: IssueComment) -> Json:
    url = f"{comment.repo.url}/issues/comments/{comment.id}"
    return authored(comment) | {
        "url": url,
        "html_url": f"{comment.issue.html_url}#issuecomment-{comment.id}",
        "issue_url": f"{comment.repo.url}/issues/{comment.issue.number}",
        "reactions": reaction_counts(comment, url),
        "performed_via_github_app": None,
    }
