"""Listing and editing stored agents, connectors and secrets."""

from typing import Any

from aiohttp import web

from repocrew.web.dashboard.changes import ORIGINAL, FormChanges
from repocrew.web.dashboard.editors import EDITORS, Editor
from repocrew.web.dashboard.forms import Field, Filled, Group, Spec, fields_of
from repocrew.web.dashboard.submissions import FormResult
from repocrew.web.dashboard.visits import PAGE_SIZE, Visit, signed_in, signed_in_form
from repocrew.web.operations.agents import StoredAgents
from repocrew.web.operations.connectors import StoredConnectors
from repocrew.web.operations.errors import Conflict, Forbidden, Invalid, Missing, Refusal
from repocrew.web.operations.models import ListQuery
from repocrew.web.operations.records import NewRecord, Records, RecordView

routes = web.RouteTableDef()

KIND = f"/{{kind:{'|'.join(EDITORS)}}}"
ID = "{id:[0-9a-f]+}"
DELETED = "It was deleted while you were editing. You can create it again from what is below."


@routes.get(KIND)
@signed_in
async def listing(visit: Visit) -> web.Response:
    found, cursor = await _records(visit).page(visit.query(ListQuery, limit=PAGE_SIZE))
    return await visit.render(
        "records.html",
        editor=_editor(visit),
        records=found,
        cursor=cursor,
        problems=await _editor(visit).problems(visit.viewer, found),
        scopes=await visit.scopes("admin"),
    )


@routes.get(f"{KIND}/new")
@signed_in
async def new(visit: Visit) -> web.Response:
    spec = _editor(visit).shown(None) | {"scope": visit.filters.get("scope")}
    groups = await _groups_of_new(visit)
    spec["scope"] = spec["scope"] or next(iter(groups[0].fields[0].options))
    return await _form_page(visit, None, Filled.showing(groups, spec))


@routes.post(f"{KIND}/new")
@signed_in_form
async def create(visit: Visit) -> FormResult | web.Response:
    editor = _editor(visit)
    try:
        spec = editor.stored(_whole_form(visit, list(editor.groups(None))).applied(), None)
        await _records(visit).create(NewRecord(scope=visit.form.text("scope"), spec=spec))
    except (Invalid, Conflict, Forbidden) as refusal:
        return await _refused_as_new(visit, refusal)
    return FormResult(location=_listing_path(visit), notice="Saved.")


@routes.get(f"{KIND}/{ID}")
@signed_in
async def edit(visit: Visit) -> web.Response:
    return await _edit_page(visit)


@routes.post(f"{KIND}/{ID}")
@signed_in_form
async def update(visit: Visit) -> FormResult | web.Response:
    editor, records = _editor(visit), _records(visit)

    def changes_to(record: RecordView) -> FormChanges:
        return FormChanges(editor.groups(record), visit.form.texts, editor.shown(record))

    def edited(record: RecordView) -> Spec:
        return editor.stored(changes_to(record).applied(), record)

    try:
        before = await records.get(_id(visit))
    except Missing:
        return await _refused_as_new(visit, Missing(DELETED))
    warning = ""
    if visit.form.text("name").strip().lower() != before.name.lower():
        warning = await editor.removal_warning(visit.viewer, before)
    try:
        after = await records.edit(before.id, edited)
    except (Invalid, Conflict, Forbidden) as refusal:
        record = await records.get(before.id)
        return await _form_page(visit, record, changes_to(record).refused(refusal))
    is_renamed = after.name.lower() != before.name.lower()
    return _to_listing(visit, "Saved.", warning if is_renamed else "")


@routes.post(f"{KIND}/{ID}/delete")
@signed_in_form
async def delete(visit: Visit) -> FormResult:
    record = await _records(visit).get(_id(visit))
    warning = await _deletion_warning(visit, record)
    await _records(visit).delete(record.id)
    return _to_listing(visit, "Deleted.", warning)


@routes.post(f"/{{kind:agents}}/{ID}/avatar")
@signed_in_form
async def set_avatar(visit: Visit) -> FormResult | web.Response:
    image = None if "remove" in visit.form.texts else visit.form.files.get("image", b"")
    try:
        agent = await StoredAgents(visit.viewer).set_avatar(_id(visit), image)
    except Invalid as refusal:
        return await _edit_page(visit, refusal)
    notice = "The avatar is saved." if image else "The avatar is removed."
    return FormResult(location=f"/agents/{agent.id}", notice=notice)


@routes.post(f"/{{kind:connectors}}/{ID}/test")
@signed_in_form
async def test_connector(visit: Visit) -> FormResult:
    result = await StoredConnectors(visit.viewer).test(_id(visit))
    labels = [f.label for f in fields_of(_editor(visit).groups(None)) if f.name in result.fields]
    advice = f" Check these fields: {', '.join(labels)}." if labels else ""
    verdict = "The saved connector works:" if result.ok else "The saved connector failed its test:"
    return FormResult(
        location=f"/connectors/{_id(visit)}",
        notice=f"{verdict} {result.message.rstrip('.')}.{advice}",
        tone="good" if result.ok else "bad",
    )


def _id(visit: Visit) -> str:
    return visit.request.match_info["id"]


def _editor(visit: Visit) -> Editor:
    return EDITORS[visit.request.match_info["kind"]]


def _records(visit: Visit) -> Records[Any]:
    return _editor(visit).records(visit.viewer)


def _listing_path(visit: Visit) -> str:
    return f"/{visit.request.match_info['kind']}"


def _to_listing(visit: Visit, notice: str, warning: str) -> FormResult:
    return FormResult(
        location=_listing_path(visit),
        notice=f"{notice} {warning}".strip(),
        tone="warn" if warning else "good",
    )


async def _deletion_warning(visit: Visit, record: RecordView) -> str:
    editor = _editor(visit)
    warnings = await editor.removal_warning(visit.viewer, record), editor.deletion_warning(record)
    return " ".join(warnings).strip()


def _whole_form(visit: Visit, groups: list[Group]) -> FormChanges:
    """Nothing is stored yet, so every field that has a value counts as changed."""
    texts = {name: each for name, each in visit.form.texts.items() if name != ORIGINAL}
    return FormChanges(groups, texts, _editor(visit).shown(None))


async def _groups_of_new(visit: Visit) -> list[Group]:
    await visit.viewer.discover()
    if not (scopes := await visit.scopes("admin")):
        raise Forbidden("That takes the admin role in a repository.")
    scope = Field("scope", "Applies to", "select", options=scopes)
    return [Group("Scope", "It cannot be moved later.", [scope]), *_editor(visit).groups(None)]


async def _refused_as_new(visit: Visit, refusal: Refusal) -> web.Response:
    form = _whole_form(visit, await _groups_of_new(visit)).refused(refusal)
    return await _form_page(visit, None, form)


async def _edit_page(visit: Visit, avatar_refusal: Invalid | None = None) -> web.Response:
    editor, record = _editor(visit), await _records(visit).get(_id(visit))
    form = Filled.showing(editor.groups(record), editor.shown(record))
    return await _form_page(visit, record, form, avatar_refusal)


async def _form_page(
    visit: Visit, record: RecordView | None, form: Filled, avatar_refusal: Invalid | None = None
) -> web.Response:
    editor, viewer = _editor(visit), visit.viewer
    problems = await editor.problems(viewer, [record]) if record else {}
    return await visit.render(
        "record.html",
        avatar_refusal.status if avatar_refusal else form.status,
        editor=editor,
        record=record,
        form=form,
        problems=problems.get(record.id, []) if record else [],
        removal_warning=await _deletion_warning(visit, record) if record else "",
        avatar_errors=avatar_refusal.field_errors if avatar_refusal else (),
    )
