"""Git over smart HTTP."""

from pathlib import Path

from aiohttp import web

from repocrew.simulator import refs
from repocrew.simulator.errors import ApiError
from repocrew.simulator.gateway import authenticate
from repocrew.simulator.git import GitFailed
from repocrew.simulator.routing import ApiCall
from repocrew.simulator.state import Role

web_routes = web.RouteTableDef()
REMOTE = "/{owner}/{repo:[^/]+?}{suffix:(?:[.]git)?}"
FETCH, PUSH = "git-upload-pack", "git-receive-pack"
ADVERTISE = "--advertise-refs"
SETTINGS = [
    "uploadpack.allowFilter=true",
    "uploadpack.allowAnySHA1InWant=true",
    "receive.hideRefs=refs/pull",
    "receive.shallowUpdate=true",
    # Forks share one object store, so garbage collection in one could break the others.
    "receive.autogc=false",
]
UPDATE_HOOK = f"""#!/bin/sh
case " $LOCKED_REFS " in *" $1 "*)
    echo "error: GH006: Protected branch update failed for $1."
    exit 1
esac
if [ -n "$BY_APP" ] && git rev-list -1 "$3" --not --branches -- {refs.WORKFLOWS} | grep -q .; then
    echo '{refs.WORKFLOW_REFUSAL}'
    exit 1
fi
"""


def install_hook(home: Path) -> None:
    hook = home / "hooks" / "update"
    hook.parent.mkdir()
    hook.write_text(UPDATE_HOOK)
    hook.chmod(0o755)


async def _authorize(request: web.Request, service: str) -> ApiCall:
    """Authorize a git request. Git sends its password only after a 401 challenge."""
    challenge = web.HTTPUnauthorized(headers={"WWW-Authenticate": 'Basic realm="GitHub"'})
    try:
        call = await authenticate(request)
    except ApiError as error:
        raise challenge from error
    caller = call.caller
    if caller.has_jwt or (not caller.account and (service == PUSH or call.repo.private)):
        raise challenge
    caller.require_role(call.repo, Role.WRITE if service == PUSH else Role.READ)
    caller.require_permission("contents:write" if service == PUSH else "contents:read")
    return call


async def _serve(call: ApiCall, service: str, *flags: str) -> bytes:
    settings, env = SETTINGS, {"GIT_PROTOCOL": call.request.headers.get("Git-Protocol", "")}
    if service == PUSH and (call.repo.protected or call.caller.token):
        settings = [*settings, f"core.hooksPath={call.hub.folder / 'hooks'}"]
        locked = call.repo.locked_branches(call.user)
        env["LOCKED_REFS"] = " ".join(f"refs/heads/{branch}" for branch in locked)
        env["BY_APP"] = "1" if call.caller.token else ""
    options = [word for setting in settings for word in ("-c", setting)]
    command = [*options, service.removeprefix("git-"), "--stateless-rpc", *flags, "."]
    try:
        if service == FETCH and ADVERTISE in flags and env["GIT_PROTOCOL"] == "version=2":
            # Version 2 advertises no refs, only what the server can do.
            return await call.repo.git.query_shared(*command, **env)
        return await call.repo.git.run(*command, stdin=call.body, **env)
    except GitFailed as error:
        return _packet(f"ERR {str(error)[:1000]}")


def _packet(text: str) -> bytes:
    return b"%04x%s" % (len(text.encode()) + 4, text.encode())


@web_routes.get(REMOTE + "/info/refs")
async def advertise(request: web.Request) -> web.Response:
    service = request.query.get("service", "")
    if service not in (FETCH, PUSH):
        raise ApiError(403, "Only the smart protocol is served.")
    listing = await _serve(await _authorize(request, service), service, ADVERTISE)
    body = _packet(f"# service={service}\n") + b"0000" + listing
    return web.Response(body=body, content_type=f"application/x-{service}-advertisement")


@web_routes.post(f"{REMOTE}/{FETCH}")
async def fetch(request: web.Request) -> web.Response:
    body = await _serve(await _authorize(request, FETCH), FETCH)
    return web.Response(body=body, content_type=f"application/x-{FETCH}-result")


@web_routes.post(f"{REMOTE}/{PUSH}")
async def push(request: web.Request) -> web.Response:
    call = await _authorize(request, PUSH)
    repo = call.repo
    async with repo.refs_lock:
        body = await _serve(call, PUSH)
        on_disk = await repo.git.refs()
        for ref in sorted({*on_disk, *repo.refs}):
            if not ref.startswith("refs/pull/"):
                await refs.record_move(call.events, repo, ref, on_disk.get(ref))
    return web.Response(body=body, content_type=f"application/x-{PUSH}-result")
