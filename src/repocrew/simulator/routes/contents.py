"""The Contents API, which reads and writes files by path."""

import base64
import posixpath
from urllib.parse import quote

from aiohttp import web

from repocrew.simulator import refs
from repocrew.simulator.errors import ApiError, Json, not_found
from repocrew.simulator.git import GitEntry
from repocrew.simulator.routes.git_data import check_path, decode_base64
from repocrew.simulator.routing import ApiCall, Form, Routes, reply
from repocrew.simulator.serializers import repos
from repocrew.simulator.state import Role, SimRepo

route = Routes()
SYMLINK = "120000"
KINDS = {"040000": "dir", "160000": "submodule", SYMLINK: "symlink"}
MAX_INLINE_BYTES = 2**20
MAX_LISTED = 1000


class FileUpdate(Form):
    message: str
    content: str
    sha: str = ""
    branch: str = ""


async def _entries(repo: SimRepo, commit: str) -> dict[str, GitEntry]:
    return {entry.path: entry for entry in await repo.git.entries(commit, recursive=True)}


def _describe(repo: SimRepo, commit: str, entry: GitEntry) -> Json:
    path = quote(entry.path)
    links = {
        "self": f"{repo.url}/contents/{path}?ref={commit}",
        "git": f"{repo.url}/git/{entry.type}s/{entry.sha}",
        "html": f"{repo.html_url}/{entry.type}/{commit}/{path}",
    }
    return {
        "type": KINDS.get(entry.mode, "file"),
        "name": posixpath.basename(entry.path),
        "path": entry.path,
        "sha": entry.sha,
        "size": entry.size or 0,
        "url": links["self"],
        "git_url": links["git"],
        "html_url": links["html"],
        "download_url": None,
        "_links": links,
    }


@route("repos/get-content", "GET ~/contents", "contents:read")
@route("repos/get-content", "GET ~/contents/{path}", "contents:read")
async def get_content(call: ApiCall) -> web.Response:
    repo, path = call.repo, call.params.get("path", "").strip("/")
    commit = await repo.resolve(call.query.get("ref") or "HEAD")
    if commit is None:
        raise ApiError(
            404, "No commit found for the ref" if repo.refs else "This repository is empty."
        )
    entries = await _entries(repo, commit)
    if path and path not in entries:
        raise not_found()
    if not path or entries[path].type == "tree":
        inside = [entry for entry in entries.values() if posixpath.dirname(entry.path) == path]
        return reply([_describe(repo, commit, entry) for entry in inside[:MAX_LISTED]])
    entry = entries[path]
    if entry.type == "commit":
        return reply(_describe(repo, commit, entry) | {"submodule_git_url": ""})
    if entry.mode == SYMLINK:
        target = (await repo.git.blob(entry.sha)).decode(errors="replace")
        linked = entries.get(posixpath.normpath(posixpath.join(posixpath.dirname(path), target)))
        if linked is None or linked.mode in KINDS:
            return reply(_describe(repo, commit, entry) | {"target": target})
        entry = linked
    content = await repo.git.blob(entry.sha)
    if call.accepts("raw"):
        return web.Response(body=content, content_type="application/vnd.github.raw")
    inline = {"encoding": "none", "content": ""}
    if len(content) <= MAX_INLINE_BYTES:
        inline = {"encoding": "base64", "content": base64.encodebytes(content).decode()}
    return reply(_describe(repo, commit, entry) | inline)


@route(
    "repos/create-or-update-file-contents", "PUT ~/contents/{path}", "contents:write", Role.WRITE
)
async def put_content(call: ApiCall) -> web.Response:
    repo, form, path = call.repo, call.form(FileUpdate), call.params["path"]
    check_path(path)
    branch, content = form.branch or repo.default_branch, decode_base64(form.content)
    async with repo.refs_lock:
        tip = repo.branch(branch)
        if tip is None and repo.refs:
            raise ApiError(404, f"Branch {branch} not found")
        former = (await _entries(repo, tip)).get(path) if tip else None
        if former and former.sha != form.sha:
            raise ApiError(409 if form.sha else 422, f'"sha" is not that of {path}')
        mode = former.mode if former and former.type == "blob" else "100644"
        entry = GitEntry(path, mode, "blob", await repo.git.write_blob(content), len(content))
        tree = await repo.git.write_tree(tip, [entry])
        sha = await refs.signed_commit(repo, call.user, tree, [tip] if tip else [], form.message)
        await refs.update(call, f"refs/heads/{branch}", sha)
    described = {k: v for k, v in _describe(repo, sha, entry).items() if v is not None}
    commit = repos.git_commit(repo, await repo.git.commit(sha))
    return reply({"content": described, "commit": commit}, 200 if former else 201)
