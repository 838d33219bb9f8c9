"""Listing and editing stored agents, connectors and secrets."""

from typing import Any

from aiohttp import web

from repocrew.web.dashboard.editors import EDITORS, Editor
from repocrew.web.dashboard.forms import Field, Filled, Group, fields_of, spec_of, texts_of
from repocrew.web.dashboard.rendering import link, redirect
from repocrew.web.dashboard.visits import PAGE_SIZE, Visit, signed_in
from repocrew.web.operations.agents import StoredAgents
from repocrew.web.operations.errors import Conflict, Forbidden, Invalid
from repocrew.web.operations.models import ListQuery
from repocrew.web.operations.records import NewRecord, Records, RecordUpdate, RecordView

routes = web.RouteTableDef()

KIND = f"/{{kind:{'|'.join(EDITORS)}}}"
ID = "{id:[0-9a-f]+}"


@routes.get(KIND)
@signed_in
async def listing(visit: Visit) -> web.Response:
    found, cursor = await _records(visit).page(visit.query(ListQuery, limit=PAGE_SIZE))
    return await visit.render(
        "records.html",
        editor=_editor(visit),
        records=found,
        cursor=cursor,
        scopes=await visit.scopes("admin"),
    )


@routes.get(f"{KIND}/new")
@signed_in
async def new(visit: Visit) -> web.Response:
    groups = await _groups_of_new(visit)
    spec = _editor(visit).shown(None) | {"scope": visit.filters.get("scope")}
    return await _form_page(visit, None, Filled(groups, texts_of(fields_of(groups), spec)))


@routes.post(f"{KIND}/new")
@signed_in
async def create(visit: Visit) -> web.Response:
    editor, texts = _editor(visit), visit.form.texts
    try:
        spec = editor.stored(spec_of(fields_of(editor.groups(None)), texts))
        await _records(visit).create(NewRecord(scope=texts.get("scope", ""), spec=spec))
    except (Invalid, Conflict, Forbidden) as refusal:
        return await _form_page(visit, None, Filled(await _groups_of_new(visit), texts, refusal))
    return _to_listing(visit, "saved")


@routes.get(f"{KIND}/{ID}")
@signed_in
async def edit(visit: Visit) -> web.Response:
    return await _edit_page(visit)


@routes.post(f"{KIND}/{ID}")
@signed_in
async def update(visit: Visit) -> web.Response:
    editor, texts = _editor(visit), visit.form.texts
    record = await _records(visit).get(visit.request.match_info["id"])
    groups = editor.groups(record)
    try:
        spec = editor.stored(spec_of(fields_of(groups), texts))
        await _records(visit).update(record.id, RecordUpdate(spec=spec))
    except (Invalid, Conflict, Forbidden) as refusal:
        return await _form_page(visit, record, Filled(groups, texts, refusal))
    return _to_listing(visit, "saved")


@routes.post(f"{KIND}/{ID}/delete")
@signed_in
async def delete(visit: Visit) -> web.Response:
    await _records(visit).delete(visit.request.match_info["id"])
    return _to_listing(visit, "deleted")


@routes.post(f"/{{kind:agents}}/{ID}/avatar")
@signed_in
async def set_avatar(visit: Visit) -> web.Response:
    image = None if "remove" in visit.form.texts else visit.form.files.get("image", b"")
    try:
        agent = await StoredAgents(visit.viewer).set_avatar(visit.request.match_info["id"], image)
    except Invalid as refusal:
        return await _edit_page(visit, refusal)
    return redirect(link(f"/agents/{agent.id}", done="saved"))


def _editor(visit: Visit) -> Editor:
    return EDITORS[visit.request.match_info["kind"]]


def _records(visit: Visit) -> Records[Any]:
    return _editor(visit).records(visit.viewer)


def _to_listing(visit: Visit, done: str) -> web.Response:
    return redirect(link(f"/{visit.request.match_info['kind']}", done=done))


async def _groups_of_new(visit: Visit) -> list[Group]:
    await visit.viewer.discover()
    if not (scopes := await visit.scopes("admin")):
        raise Forbidden("That takes the admin role in a repository.")
    scope = Field("scope", "Applies to", "select", options=scopes)
    return [Group("Scope", "It cannot be moved later.", [scope]), *_editor(visit).groups(None)]


async def _edit_page(visit: Visit, avatar_refusal: Invalid | None = None) -> web.Response:
    editor = _editor(visit)
    record = await _records(visit).get(visit.request.match_info["id"])
    groups = editor.groups(record)
    form = Filled(groups, texts_of(fields_of(groups), editor.shown(record)))
    return await _form_page(visit, record, form, avatar_refusal)


async def _form_page(
    visit: Visit, record: RecordView | None, form: Filled, avatar_refusal: Invalid | None = None
) -> web.Response:
    return await visit.render(
        "record.html",
        avatar_refusal.status if avatar_refusal else form.status,
        editor=_editor(visit),
        record=record,
        form=form,
        avatar_faults=avatar_refusal.faults if avatar_refusal else (),
    )
