"""The Git Data API: blobs, trees, commits and refs."""

import base64
from dataclasses import replace
from typing import Literal

from aiohttp import web
from pydantic import Field

from repocrew.simulator import refs
from repocrew.simulator.errors import ApiError, Json, not_found
from repocrew.simulator.git import NO_COMMIT, GitEntry, GitFailed, Signature
from repocrew.simulator.routes.commits import require_history
from repocrew.simulator.routing import ApiCall, Form, Routes, no_content, reply
from repocrew.simulator.serializers import repos
from repocrew.simulator.state import Role, SimRepo, now

route = Routes()
READ, WRITE = "contents:read", "contents:write"
MAX_BLOB_BYTES = 40 * 2**20
MAX_TREE_ENTRIES = 100_000
MAX_TREE_BYTES = 7_000_000
TYPES = {"040000": "tree", "160000": "commit"}


class NewBlob(Form):
    content: str
    encoding: Literal["utf-8", "base64"] = "utf-8"


class TreeItem(Form):
    path: str
    mode: Literal["100644", "100755", "040000", "160000", "120000"]
    type: Literal["blob", "tree", "commit"] = "blob"
    sha: str | None = None
    content: str = ""


class NewTree(Form):
    tree: list[TreeItem]
    base_tree: str = ""


class CommitIdentity(Form):
    name: str
    email: str
    date: str = ""

    def signature(self) -> Signature:
        return Signature(self.name, self.email, self.date or now())


class NewCommit(Form):
    message: str
    tree: str
    parents: list[str] = Field(default_factory=list)
    author: CommitIdentity | None = None
    committer: CommitIdentity | None = None


class NewRef(Form):
    ref: str
    sha: str


class RefUpdate(Form):
    sha: str
    force: bool = False


def decode_base64(content: str) -> bytes:
    try:
        return base64.b64decode("".join(content.split()), validate=True)
    except ValueError as error:
        raise ApiError(422, "content is not valid Base64") from error


def check_path(path: str) -> None:
    if "\0" in path or {"", ".", "..", ".git"} & set(path.lower().split("/")):
        raise ApiError(422, "tree.path contains a malformed path component")


async def _existing(repo: SimRepo, sha: str, kind: str) -> str:
    if await repo.git.find(sha, kind) != sha:
        raise ApiError(422, f"Object {sha} does not exist or is not a {kind}")
    return sha


@route("git/create-blob", "POST ~/git/blobs", WRITE, Role.WRITE)
async def create_blob(call: ApiCall) -> web.Response:
    require_history(call.repo)
    form = call.form(NewBlob)
    content = decode_base64(form.content) if form.encoding == "base64" else form.content.encode()
    if len(content) > MAX_BLOB_BYTES:
        raise ApiError(422, "Sorry, your input was too large to process.")
    sha = await call.repo.git.write_blob(content)
    return reply({"sha": sha, "url": f"{call.repo.url}/git/blobs/{sha}"}, 201)


@route("git/get-blob", "GET ~/git/blobs/{file_sha}", READ)
async def get_blob(call: ApiCall) -> web.Response:
    require_history(call.repo)
    sha = await call.repo.git.find(call.params["file_sha"], "blob")
    if sha is None:
        raise not_found()
    content = await call.repo.git.blob(sha)
    if call.accepts("raw"):
        return web.Response(body=content, content_type="application/vnd.github.raw")
    return reply(
        {
            "sha": sha,
            "node_id": f"Blob_{sha}",
            "url": f"{call.repo.url}/git/blobs/{sha}",
            "size": len(content),
            "encoding": "base64",
            "content": base64.encodebytes(content).decode(),
        }
    )


async def _tree(repo: SimRepo, sha: str, *, recursive: bool) -> Json:
    entries = await repo.git.entries(sha, recursive=recursive)
    shown, room = [], MAX_TREE_BYTES
    for entry in entries[:MAX_TREE_ENTRIES]:
        # In git's format an entry takes its path plus 28 bytes, for its mode and binary SHA.
        if (room := room - len(entry.path) - 28) < 0:
            break
        data = {name: value for name, value in vars(entry).items() if value is not None}
        if entry.type != "commit":
            data["url"] = f"{repo.url}/git/{entry.type}s/{entry.sha}"
        shown.append(data)
    url = f"{repo.url}/git/trees/{sha}"
    return {"sha": sha, "url": url, "tree": shown, "truncated": len(shown) < len(entries)}


@route("git/get-tree", "GET ~/git/trees/{tree_sha}", READ)
async def get_tree(call: ApiCall) -> web.Response:
    repo, name = call.repo, call.params["tree_sha"]
    require_history(repo)
    sha = await repo.git.find(name, "tree")
    sha = sha or await repo.git.find(await repo.resolve(name) or "", "tree")
    if sha is None:
        raise not_found()
    return reply(await _tree(repo, sha, recursive="recursive" in call.query))


async def _changes(repo: SimRepo, item: TreeItem, files: list[str]) -> list[GitEntry]:
    """Return the changes that one item of a request makes to the base tree."""
    check_path(item.path)
    if len(item.given("sha", "content")) != 1:
        raise ApiError(422, "Must supply either tree.sha or tree.content, and not both.")
    if item.type != TYPES.get(item.mode, "blob"):
        raise ApiError(422, "Must supply a valid tree.mode for the tree.type")
    if item.given("content"):
        blob = await repo.git.write_blob(item.content.encode())
        return [GitEntry(item.path, item.mode, item.type, blob)]
    if item.sha is not None and item.type != "tree":
        sha = item.sha if item.type == "commit" else await _existing(repo, item.sha, "blob")
        return [GitEntry(item.path, item.mode, item.type, sha)]
    gone = [path for path in files if f"{path}/".startswith(f"{item.path}/")]
    removals = [GitEntry(path, "0", "blob", NO_COMMIT) for path in gone]
    if item.sha is None:
        if not gone:
            raise ApiError(422, "GitRPC::BadObjectState")
        return removals
    inner = await repo.git.entries(await _existing(repo, item.sha, "tree"), recursive=True)
    return removals + [replace(e, path=f"{item.path}/{e.path}") for e in inner if e.type != "tree"]


@route("git/create-tree", "POST ~/git/trees", WRITE, Role.WRITE)
async def create_tree(call: ApiCall) -> web.Response:
    repo, form = call.repo, call.form(NewTree)
    require_history(repo)
    if not form.tree:
        raise ApiError(422, "Invalid tree info")
    base = await repo.git.find(form.base_tree, "tree")
    if form.base_tree and base is None:
        raise ApiError(422, "base_tree is not a valid tree oid")
    entries = await repo.git.entries(base, recursive=True) if base else []
    files = [entry.path for entry in entries if entry.type != "tree"]
    changes = [change for item in form.tree for change in await _changes(repo, item, files)]
    try:
        sha = await repo.git.write_tree(base, changes)
    except GitFailed as error:
        raise ApiError(422, "Invalid tree info") from error
    return reply(await _tree(repo, sha, recursive=False), 201)


@route("git/get-commit", "GET ~/git/commits/{commit_sha}", READ)
async def get_commit(call: ApiCall) -> web.Response:
    require_history(call.repo)
    sha = await call.repo.git.find(call.params["commit_sha"], "commit")
    if sha is None:
        raise not_found()
    return reply(repos.git_commit(call.repo, await call.repo.git.commit(sha)))


@route("git/create-commit", "POST ~/git/commits", WRITE, Role.WRITE)
async def create_commit(call: ApiCall) -> web.Response:
    repo, form = call.repo, call.form(NewCommit)
    require_history(repo)
    tree = await _existing(repo, form.tree, "tree")
    parents = [await _existing(repo, parent, "commit") for parent in form.parents]
    try:
        if form.author or form.committer:
            author = form.author.signature() if form.author else call.user.signature()
            committer = form.committer.signature() if form.committer else author
            sha = await repo.git.write_commit(tree, parents, form.message, author, committer)
        else:
            sha = await refs.signed_commit(repo, call.user, tree, parents, form.message)
    except GitFailed as error:
        raise ApiError(422, str(error)) from error
    return reply(repos.git_commit(repo, await repo.git.commit(sha)), 201)


def _ref(call: ApiCall, missing: ApiError) -> str:
    require_history(call.repo)
    ref = f"refs/{call.params['ref']}"
    if ref not in call.repo.refs:
        raise missing
    return ref


@route("git/get-ref", "GET ~/git/ref/{ref}", READ)
async def get_ref(call: ApiCall) -> web.Response:
    return reply(repos.reference(call.repo, _ref(call, not_found())))


@route("git/list-matching-refs", "GET ~/git/matching-refs/{ref}", READ)
async def list_refs(call: ApiCall) -> web.Response:
    require_history(call.repo)
    matching = sorted(ref for ref in call.repo.refs if ref.startswith(f"refs/{call.params['ref']}"))
    return reply([repos.reference(call.repo, ref) for ref in matching])


@route("git/create-ref", "POST ~/git/refs", WRITE, Role.WRITE)
async def create_ref(call: ApiCall) -> web.Response:
    repo, form = call.repo, call.form(NewRef)
    require_history(repo)
    if not form.ref.startswith("refs/") or form.ref.count("/") < 2:
        raise ApiError(422, "Reference name must start with 'refs/' and have at least two slashes.")
    async with repo.refs_lock:
        if form.ref in repo.refs:
            raise ApiError(422, "Reference already exists")
        await refs.update(call, form.ref, await _existing(repo, form.sha, "commit"))
        return reply(repos.reference(repo, form.ref), 201)


@route("git/update-ref", "PATCH ~/git/refs/{ref}", WRITE, Role.WRITE)
async def update_ref(call: ApiCall) -> web.Response:
    repo, form = call.repo, call.form(RefUpdate)
    async with repo.refs_lock:
        ref = _ref(call, ApiError(422, "Reference does not exist"))
        sha = await _existing(repo, form.sha, "commit")
        if not form.force and await repo.git.merge_base(repo.refs[ref], sha) != repo.refs[ref]:
            raise ApiError(422, "Update is not a fast forward")
        await refs.update(call, ref, sha)
        return reply(repos.reference(repo, ref))


@route("git/delete-ref", "DELETE ~/git/refs/{ref}", WRITE, Role.WRITE)
async def delete_ref(call: ApiCall) -> web.Response:
    async with call.repo.refs_lock:
        ref = _ref(call, ApiError(422, "Reference does not exist"))
        if ref == f"refs/heads/{call.repo.default_branch}":
            raise ApiError(422, "Cannot delete the default branch")
        await refs.update(call, ref, None)
    return no_content()
