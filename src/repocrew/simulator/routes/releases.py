"""Releases. They have no assets, and cannot be edited."""

from aiohttp import web

from repocrew.simulator import refs
from repocrew.simulator.errors import Json, invalid
from repocrew.simulator.routing import ApiCall, Form, Routes, reply
from repocrew.simulator.serializers import accounts
from repocrew.simulator.state import Role, SimRelease

route = Routes()


class NewRelease(Form):
    tag_name: str
    target_commitish: str = ""
    name: str | None = None
    body: str | None = None
    draft: bool = False
    prerelease: bool = False


def _serialize(release: SimRelease) -> Json:
    repo, tag = release.repo, release.tag_name
    url = f"{repo.url}/releases/{release.id}"
    return {
        "id": release.id,
        "node_id": release.node_id,
        "url": url,
        "assets_url": f"{url}/assets",
        "upload_url": f"{url}/assets{{?name,label}}",
        "html_url": f"{repo.html_url}/releases/tag/{tag}",
        "tarball_url": f"{repo.url}/tarball/{tag}",
        "zipball_url": f"{repo.url}/zipball/{tag}",
        "tag_name": tag,
        "target_commitish": release.target_commitish,
        "name": release.name,
        "body": release.body,
        "draft": release.draft,
        "prerelease": release.prerelease,
        "immutable": False,
        "created_at": release.created_at,
        "updated_at": release.created_at,
        "published_at": None if release.draft else release.created_at,
        "author": accounts.user(release.author),
        "assets": [],
    }


@route("repos/create-release", "POST ~/releases", "contents:write", Role.WRITE)
async def create_release(call: ApiCall) -> web.Response:
    repo, form = call.repo, call.form(NewRelease)
    if any(each.tag_name == form.tag_name for each in repo.releases):
        raise invalid("Release", "tag_name")
    target, ref = form.target_commitish or repo.default_branch, f"refs/tags/{form.tag_name}"
    async with repo.refs_lock:
        if ref not in repo.refs and not form.draft:
            if (sha := await repo.resolve(target)) is None:
                raise invalid("Release", "target_commitish")
            await refs.move(call.events, repo, ref, sha)
    values: Json = form.model_dump() | {"target_commitish": target}
    release = SimRelease(id=call.hub.next_id(), repo=repo, author=call.user, **values)
    repo.releases.append(release)
    if not form.draft:
        call.events.send("release", repo, action="published", release=_serialize(release))
    return reply(_serialize(release), 201)


@route("repos/list-releases", "GET ~/releases", "contents:read")
async def list_releases(call: ApiCall) -> web.Response:
    return call.page(call.repo.releases[::-1], _serialize)
