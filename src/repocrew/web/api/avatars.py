"""Uploading an avatar needs the token. Reading one does not, since GitHub must fetch it."""

import asyncio
from typing import Any

from aiohttp import web

from repocrew.store import records
from repocrew.web.api.endpoint import Endpoint
from repocrew.web.keys import SERVICES
from repocrew.web.operations.agents import AVATAR_TOO_LARGE
from repocrew.web.operations.errors import Invalid

_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'none'; sandbox",
    "Cache-Control": "public, max-age=86400",
}


class UploadEndpoint(Endpoint):
    """Its body is the image, or a form that holds it."""

    async def arguments(self, request: web.Request) -> list[Any]:
        try:
            return [*await super().arguments(request), await _image(request)]
        except web.HTTPRequestEntityTooLarge:
            raise Invalid.at("avatar", AVATAR_TOO_LARGE) from None

    def extend_openapi(self, description: dict[str, Any]) -> None:
        description["requestBody"] = {"required": True, "content": {"image/*": {}}}


async def _image(request: web.Request) -> bytes:
    if request.content_type != "multipart/form-data":
        return await request.read()
    try:
        files = [
            each for each in (await request.post()).values() if isinstance(each, web.FileField)
        ]
    except (ValueError, LookupError):
        raise Invalid.at("avatar", "The form cannot be read.") from None
    return await asyncio.to_thread(files[0].file.read) if files else b""


async def show(request: web.Request) -> web.Response:
    avatar = await request.app[SERVICES].db.read(records.avatar, request.match_info["token"])
    if avatar is None:
        raise web.HTTPNotFound
    return web.Response(body=avatar.content, content_type=avatar.media_type, headers=_HEADERS)
