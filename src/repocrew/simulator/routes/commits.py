"""Commits, comparisons and merges of branches."""

from aiohttp import web

from repocrew.simulator import refs
from repocrew.simulator.diffs import Diff
from repocrew.simulator.errors import ApiError, Json, not_found
from repocrew.simulator.git import EMPTY_TREE
from repocrew.simulator.routing import ApiCall, Form, Routes, no_content, reply
from repocrew.simulator.serializers import repos
from repocrew.simulator.state import Role, SimRepo

route = Routes()
MAX_FILES = 300
MAX_COMMITS = 250


class BranchMerge(Form):
    base: str
    head: str
    commit_message: str = ""


def require_history(repo: SimRepo) -> None:
    if not repo.refs:
        raise ApiError(409, "Git Repository is empty.")


async def commit_named(repo: SimRepo, ref: str, status: int = 422) -> str:
    require_history(repo)
    sha = await repo.resolve(ref)
    if sha is None:
        raise ApiError(status, f"No commit found for SHA: {ref}")
    return sha


def diff_reply(diff: Diff) -> web.Response:
    if diff.too_large:
        error = {"resource": "PullRequest", "field": "diff", "code": "too_large"}
        raise ApiError(
            406, "Sorry, the diff exceeded the maximum number of files or lines", [error]
        )
    return web.Response(body=diff.text, content_type="application/vnd.github.diff")


def _files(repo: SimRepo, head: str, diff: Diff) -> list[Json]:
    return [repos.changed_file(repo, head, file) for file in list(diff.files.values())[:MAX_FILES]]


def _status(*, is_ahead: bool, is_behind: bool) -> str:
    if is_ahead:
        return "diverged" if is_behind else "ahead"
    return "behind" if is_behind else "identical"


@route("repos/list-commits", "GET ~/commits", "contents:read")
async def list_commits(call: ApiCall) -> web.Response:
    repo = call.repo
    head = await commit_named(repo, call.query.get("sha") or "HEAD", 404)
    path = call.query.get("path", "").strip("/")
    if ".." in path.split("/"):
        return reply([])
    commits = await repo.git.log(head, "--", *([path] if path else []))
    return call.page(commits, lambda commit: repos.commit(call.hub, repo, commit))


@route("repos/get-commit", "GET ~/commits/{ref}", "contents:read")
async def get_commit(call: ApiCall) -> web.Response:
    repo = call.repo
    sha = await commit_named(repo, call.params["ref"])
    if call.accepts("sha"):
        media = "application/vnd.github.sha"
        return web.Response(text=sha, content_type=media, headers={"ETag": f'"{sha}"'})
    commit = await repo.git.commit(sha)
    diff = await repo.git.diff(commit.parents[0] if commit.parents else EMPTY_TREE, sha)
    if call.accepts("diff"):
        return diff_reply(diff)
    return reply(repos.commit(call.hub, repo, commit) | {"files": _files(repo, sha, diff)})


@route("repos/compare-commits-with-basehead", "GET ~/compare/{basehead}", "contents:read")
async def compare(call: ApiCall) -> web.Response:
    repo, git = call.repo, call.repo.git
    base_ref, _, head_ref = call.params["basehead"].partition("...")
    base, head = await repo.resolve(base_ref), await repo.resolve(head_ref)
    if base is None or head is None:
        raise not_found()
    merge_base = await git.merge_base(base, head)
    if merge_base is None:
        raise ApiError(404, f"No common ancestor between {base_ref} and {head_ref}.")
    diff = await git.diff(merge_base, head)
    if call.accepts("diff"):
        return diff_reply(diff)
    ahead, behind = await git.between(base, head), await git.between(head, base)
    page = call.query_int("page", 1)
    paged = "page" in call.query or "per_page" in call.query
    shown = ahead[(page - 1) * call.per_page :][: call.per_page] if paged else ahead[-MAX_COMMITS:]
    html_url = f"{repo.html_url}/compare/{base}...{head}"
    return reply(
        {
            "url": f"{repo.url}/compare/{base}...{head}",
            **dict.fromkeys(["html_url", "permalink_url"], html_url),
            "diff_url": f"{html_url}.diff",
            "patch_url": f"{html_url}.patch",
            "base_commit": repos.commit(call.hub, repo, await git.commit(base)),
            "merge_base_commit": repos.commit(call.hub, repo, await git.commit(merge_base)),
            "status": _status(is_ahead=bool(ahead), is_behind=bool(behind)),
            "ahead_by": len(ahead),
            "behind_by": len(behind),
            "total_commits": len(ahead),
            "commits": [repos.commit(call.hub, repo, commit) for commit in shown],
            "files": _files(repo, head, diff) if page == 1 else [],
        }
    )


@route("repos/merge", "POST ~/merges", "contents:write", Role.WRITE)
async def merge(call: ApiCall) -> web.Response:
    repo, form = call.repo, call.form(BranchMerge)
    async with repo.refs_lock:
        base, head = repo.branch(form.base), await repo.resolve(form.head)
        if base is None or head is None:
            raise ApiError(404, f"{'Head' if base else 'Base'} does not exist")
        if await repo.git.merge_base(base, head) == head:
            return no_content()
        tree = await repo.git.merged_tree(base, head)
        if tree is None:
            raise ApiError(409, "Merge conflict")
        message = form.commit_message or f"Merge {form.head} into {form.base}"
        sha = await refs.signed_commit(repo, call.user, tree, [base, head], message)
        await refs.update(call, f"refs/heads/{form.base}", sha)
    return reply(repos.commit(call.hub, repo, await repo.git.commit(sha)), 201)
