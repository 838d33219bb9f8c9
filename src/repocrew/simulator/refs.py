"""Moving refs. Callers hold the repository's `refs_lock`."""

from collections.abc import Sequence

from repocrew.simulator import lifecycle
from repocrew.simulator.errors import ApiError, Json
from repocrew.simulator.events import Events
from repocrew.simulator.git import NO_COMMIT, GitFailed, Signature
from repocrew.simulator.routing import ApiCall
from repocrew.simulator.serializers.repos import simple_commit
from repocrew.simulator.state import Account, SimRepo, now

WORKFLOWS = ".github/workflows"
WORKFLOW_REFUSAL = (
    "refusing to allow a GitHub App to create or update a workflow without `workflows` permission"
)
MAX_PUSHED_COMMITS = 20


async def signed_commit(
    repo: SimRepo, author: Account, tree: str, parents: Sequence[str], message: str
) -> str:
    """A commit that GitHub makes for someone, and therefore reports as verified."""
    github = Signature("GitHub", "noreply@github.com", now())
    sha = await repo.git.write_commit(tree, parents, message, author.signature(), github)
    repo.git.signed.add(sha)
    return sha


async def update(call: ApiCall, ref: str, sha: str | None) -> None:
    """Moves or creates a ref, if the caller may. Without a SHA, it deletes the ref."""
    repo = call.repo
    if ref.startswith("refs/pull/"):
        raise ApiError(422, "refs/pull/* is read-only.")
    if ref.removeprefix("refs/heads/") in repo.locked_branches(call.user):
        raise ApiError(422, f"Protected branch update failed for {ref}.")
    _check_rules(repo, ref, sha)
    token = call.caller.token
    is_restricted = token is not None and token.permissions.get("workflows") != "write"
    if sha and is_restricted and await _changes_workflows(repo, repo.refs.get(ref), sha):
        raise ApiError(403, WORKFLOW_REFUSAL)
    await move(call.events, repo, ref, sha)


def _check_rules(repo: SimRepo, ref: str, sha: str | None) -> None:
    if sha is None:
        broken = {"deletion"}
    elif ref in repo.refs:
        broken = {"update", "pull_request"}
    else:
        broken = {"creation"}
    if sha and sha not in repo.git.signed and sha not in repo.refs.values():
        broken.add("required_signatures")
    if broken := broken & repo.rules_for(ref):
        raise ApiError(422, f"Repository rule violations found: {', '.join(sorted(broken))}")


async def move(events: Events, repo: SimRepo, ref: str, sha: str | None) -> None:
    """Like `update`, but checks no permission or rule."""
    try:
        await repo.git.run("update-ref", *([ref, sha] if sha else ["-d", ref]))
    except GitFailed as error:
        raise ApiError(422, f"{ref} is not a valid ref name.") from error
    await record_move(events, repo, ref, sha)


async def _changes_workflows(repo: SimRepo, before: str | None, after: str) -> bool:
    if before:
        return bool(await repo.git.query("diff-tree", "-r", before, after, "--", WORKFLOWS))
    # A new branch may hold only workflow files that some branch has now, with the same content.
    unknown = await _workflow_files(repo, after)
    for ref, tip in list(repo.refs.items()):
        if unknown and ref.startswith("refs/heads/"):
            unknown -= await _workflow_files(repo, tip)
    return bool(unknown)


async def _workflow_files(repo: SimRepo, commit: str) -> set[bytes]:
    return set((await repo.git.query("ls-tree", "-r", commit, "--", WORKFLOWS)).splitlines())


async def record_move(events: Events, repo: SimRepo, ref: str, after: str | None) -> None:
    """Records a ref that has changed on disk, and sends the deliveries for that."""
    before = repo.refs.get(ref)
    if before == after:
        return
    payload = await _push_payload(repo, ref, before, after) if repo.installation else {}
    if after:
        repo.refs[ref] = after
    else:
        del repo.refs[ref]
    pusher = events.sender.signature()
    events.send("push", repo, pusher={"name": pusher.name, "email": pusher.email}, **payload)
    if ref.startswith("refs/heads/"):
        branch = ref.removeprefix("refs/heads/")
        repo.pushers[branch] = events.sender
        await lifecycle.follow_branch(events, repo, branch)


async def _push_payload(repo: SimRepo, ref: str, before: str | None, after: str | None) -> Json:
    commits, head, forced = [], None, False
    # A branch always points at a commit, but a tag may point at any object.
    if after and (ref.startswith("refs/heads/") or await repo.git.find(after, "commit")):
        known = before or repo.branch(repo.default_branch)
        revisions = f"{known}..{after}" if known else after
        commits = await _pushed_commits(repo, revisions, MAX_PUSHED_COMMITS)
        head = (commits or await _pushed_commits(repo, after, 1))[-1]
        forced = before is not None and await repo.git.merge_base(before, after) != before
    return {
        "ref": ref,
        "before": before or NO_COMMIT,
        "after": after or NO_COMMIT,
        "created": before is None,
        "deleted": after is None,
        "forced": forced,
        "base_ref": None,
        "compare": f"{repo.html_url}/compare/{before or NO_COMMIT}...{after or NO_COMMIT}",
        "commits": commits,
        "head_commit": head,
    }


async def _pushed_commits(repo: SimRepo, revisions: str, limit: int) -> list[Json]:
    """The latest commits, oldest first."""
    commits = []
    for commit, changes in reversed(await repo.git.log_with_changes(f"-{limit}", revisions)):
        paths: dict[str, list[str]] = {"added": [], "removed": [], "modified": []}
        for path, letter in changes.items():
            paths[{"A": "added", "D": "removed"}.get(letter, "modified")].append(path)
        url = f"{repo.html_url}/commit/{commit.sha}"
        commits.append(simple_commit(commit) | paths | {"distinct": True, "url": url})
    return commits
