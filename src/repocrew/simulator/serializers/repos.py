from urllib.parse import quote

from repocrew.simulator.diffs import FileDiff
from repocrew.simulator.errors import Json
from repocrew.simulator.git import GitCommit, Signature
from repocrew.simulator.hub import Hub
from repocrew.simulator.serializers.accounts import dated, identity, links, user
from repocrew.simulator.state import Role, SimRepo

REPO_LINKS = """archive assignees blobs branches collaborators comments commits compare contents
    contributors deployments downloads events forks git_commits git_refs git_tags hooks
    issue_comment issue_events issues keys labels languages merges milestones notifications pulls
    releases stargazers statuses subscribers subscription tags teams trees"""
COUNTS = "open_issues open_issues_count size stargazers_count watchers watchers_count"
ROLE_NAMES = {
    "pull": Role.READ,
    "triage": Role.TRIAGE,
    "push": Role.WRITE,
    "maintain": Role.MAINTAIN,
    "admin": Role.ADMIN,
}


def brief(repo: SimRepo) -> Json:
    return identity(repo) | {
        "name": repo.name,
        "full_name": repo.full_name,
        "private": repo.private,
    }


def repository(repo: SimRepo) -> Json:
    return {
        **brief(repo),
        **dated(repo),
        "owner": user(repo.owner),
        "description": repo.description,
        "default_branch": repo.default_branch,
        "visibility": "private" if repo.private else "public",
        "fork": repo.parent is not None,
        "url": repo.url,
        "html_url": repo.html_url,
        "svn_url": repo.html_url,
        "pushed_at": repo.updated_at,
        "topics": [],
        **dict.fromkeys(["clone_url", "git_url", "ssh_url"], f"{repo.html_url}.git"),
        **dict.fromkeys(["forks", "forks_count"], len(repo.forks)),
        **dict.fromkeys(COUNTS.split(), 0),
        **dict.fromkeys(["has_issues", "has_projects", "has_wiki", "has_downloads"], True),
        **dict.fromkeys(["has_pages", "has_discussions", "archived", "disabled"], False),
        **dict.fromkeys(["homepage", "language", "mirror_url", "license"]),
        **links(repo.url, REPO_LINKS.split()),
    }


def full_repository(repo: SimRepo) -> Json:
    parent = {"parent": repository(repo.parent)} if repo.parent else {}
    return repository(repo) | parent | {"network_count": len(repo.forks), "subscribers_count": 0}


def permissions(role: Role) -> Json:
    return {name: role >= needed for name, needed in ROLE_NAMES.items()}


def reference(repo: SimRepo, ref: str) -> Json:
    sha = repo.refs[ref]
    return {
        "ref": ref,
        "node_id": f"Ref_{repo.id}_{ref}",
        "url": f"{repo.url}/git/{quote(ref)}",
        "object": {"type": "commit", "sha": sha, "url": f"{repo.url}/git/commits/{sha}"},
    }


def git_commit(repo: SimRepo, commit: GitCommit) -> Json:
    def pointer(sha: str) -> Json:
        url = f"{repo.url}/git/commits/{sha}"
        return {"sha": sha, "url": url, "html_url": f"{repo.html_url}/commit/{sha}"}

    signed = commit.sha in repo.git.signed
    return {
        **pointer(commit.sha),
        "node_id": f"Commit_{commit.sha}",
        "message": commit.message,
        "author": vars(commit.author),
        "committer": vars(commit.committer),
        "tree": {"sha": commit.tree, "url": f"{repo.url}/git/trees/{commit.tree}"},
        "parents": [pointer(parent) for parent in commit.parents],
        "verification": {
            "verified": signed,
            "reason": "valid" if signed else "unsigned",
            "verified_at": commit.committer.date if signed else None,
            **dict.fromkeys(["signature", "payload"]),
        },
    }


def commit(hub: Hub, repo: SimRepo, commit: GitCommit) -> Json:
    def account(signature: Signature) -> Json | None:
        known = hub.accounts.get(signature.name.lower())
        return user(known) if known else None

    inner = git_commit(repo, commit)
    outer = {key: inner.pop(key) for key in ("sha", "node_id", "html_url", "parents")}
    return outer | {
        "url": f"{repo.url}/commits/{commit.sha}",
        "comments_url": f"{repo.url}/commits/{commit.sha}/comments",
        "commit": inner | {"comment_count": 0},
        "author": account(commit.author),
        "committer": account(commit.committer),
    }


def simple_commit(commit: GitCommit) -> Json:
    return {
        "id": commit.sha,
        "tree_id": commit.tree,
        "message": commit.message,
        "timestamp": commit.committer.date,
        "author": {"name": commit.author.name, "email": commit.author.email},
        "committer": {"name": commit.committer.name, "email": commit.committer.email},
    }


def changed_file(repo: SimRepo, head: str, file: FileDiff) -> Json:
    path = quote(file.path)
    return {
        "sha": file.sha,
        "filename": file.path,
        "status": file.status,
        "additions": file.additions,
        "deletions": file.deletions,
        "changes": file.additions + file.deletions,
        "blob_url": f"{repo.html_url}/blob/{head}/{path}",
        "raw_url": f"{repo.html_url}/raw/{head}/{path}",
        "contents_url": f"{repo.url}/contents/{path}?ref={head}",
        **({"patch": file.patch} if file.patch else {}),
        **({"previous_filename": file.previous_path} if file.status == "renamed" else {}),
    }
