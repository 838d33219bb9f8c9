"""Listing and editing stored agents, connectors and secrets."""

from collections.abc import Sequence
from typing import Any

from aiohttp import web

from repocrew.web.dashboard.agent_form import AgentEditor
from repocrew.web.dashboard.changes import ORIGINAL, FormChanges
from repocrew.web.dashboard.connector_form import ConnectorEditor
from repocrew.web.dashboard.context import PAGE_SIZE, PageContext
from repocrew.web.dashboard.editor import Editor
from repocrew.web.dashboard.forms import Field, FilledForm, Group, Spec, fields_of
from repocrew.web.dashboard.guards import signed_in, signed_in_form
from repocrew.web.dashboard.secret_form import SecretEditor
from repocrew.web.dashboard.submissions import FormResult
from repocrew.web.operations.agents import StoredAgents
from repocrew.web.operations.connectors import StoredConnectors
from repocrew.web.operations.errors import Conflict, Forbidden, Invalid, Missing, Refusal
from repocrew.web.operations.models import ListQuery
from repocrew.web.operations.records import NewRecord, Records, RecordView

routes = web.RouteTableDef()

EDITORS = {"agents": AgentEditor(), "connectors": ConnectorEditor(), "secrets": SecretEditor()}
KIND = f"/{{kind:{'|'.join(EDITORS)}}}"
ID = "{id:[0-9a-f]+}"
DELETED = "It was deleted while you were editing. You can create it again from what is below."


@routes.get(KIND)
@signed_in
async def listing(ctx: PageContext) -> web.Response:
    found, cursor = await _records(ctx).page(ctx.query(ListQuery, limit=PAGE_SIZE))
    return await ctx.render(
        "records.html",
        editor=_editor(ctx),
        records=found,
        cursor=cursor,
        problems=await _editor(ctx).problems(ctx.viewer, found),
        scopes=await ctx.scopes("admin"),
    )


@routes.get(f"{KIND}/new")
@signed_in
async def new(ctx: PageContext) -> web.Response:
    groups = await _groups_of_new(ctx)
    scope = ctx.filters.get("scope") or next(iter(await ctx.scopes("admin")))
    spec = _editor(ctx).form_values(None) | {"scope": scope}
    return await _form_page(ctx, None, FilledForm.showing(groups, spec))


@routes.post(f"{KIND}/new")
@signed_in_form
async def create(ctx: PageContext) -> FormResult | web.Response:
    editor = _editor(ctx)
    try:
        spec = editor.to_spec(_whole_form(ctx, editor.groups(None)).applied(), None)
        await _records(ctx).create(NewRecord(scope=ctx.form.text("scope"), spec=spec))
    except (Invalid, Conflict, Forbidden) as refusal:
        return await _refused_as_new(ctx, refusal)
    return FormResult(location=_listing_path(ctx), notice="Saved.")


@routes.get(f"{KIND}/{ID}")
@signed_in
async def edit(ctx: PageContext) -> web.Response:
    return await _edit_page(ctx)


@routes.post(f"{KIND}/{ID}")
@signed_in_form
async def update(ctx: PageContext) -> FormResult | web.Response:
    editor, records = _editor(ctx), _records(ctx)

    def changes_to(record: RecordView) -> FormChanges:
        return FormChanges(editor.groups(record), ctx.form.texts, editor.form_values(record))

    def edited(record: RecordView) -> Spec:
        return editor.to_spec(changes_to(record).applied(), record)

    try:
        before = await records.get(_id(ctx))
    except Missing:
        return await _refused_as_new(ctx, Missing(DELETED))
    warning = ""
    if ctx.form.text("name").strip().lower() != before.name.lower():
        warning = await editor.removal_warning(ctx.viewer, before)
    try:
        after = await records.edit(before.id, edited)
    except (Invalid, Conflict, Forbidden) as refusal:
        record = await records.get(before.id)
        return await _form_page(ctx, record, changes_to(record).refused(refusal))
    is_renamed = after.name.lower() != before.name.lower()
    return _to_listing(ctx, "Saved.", warning if is_renamed else "")


@routes.post(f"{KIND}/{ID}/delete")
@signed_in_form
async def delete(ctx: PageContext) -> FormResult:
    record = await _records(ctx).get(_id(ctx))
    warning = await _deletion_warning(ctx, record)
    await _records(ctx).delete(record.id)
    return _to_listing(ctx, "Deleted.", warning)


@routes.post(f"/{{kind:agents}}/{ID}/avatar")
@signed_in_form
async def set_avatar(ctx: PageContext) -> FormResult | web.Response:
    image = None if "remove" in ctx.form.texts else ctx.form.files.get("image", b"")
    try:
        agent = await StoredAgents(ctx.viewer).set_avatar(_id(ctx), image)
    except Invalid as refusal:
        return await _edit_page(ctx, refusal)
    notice = "The avatar is saved." if image else "The avatar is removed."
    return FormResult(location=f"/agents/{agent.id}", notice=notice)


@routes.post(f"/{{kind:connectors}}/{ID}/test")
@signed_in_form
async def test_connector(ctx: PageContext) -> FormResult:
    result = await StoredConnectors(ctx.viewer).test(_id(ctx))
    labels = [f.label for f in fields_of(_editor(ctx).groups(None)) if f.name in result.fields]
    advice = f" Check these fields: {', '.join(labels)}." if labels else ""
    verdict = "The saved connector works:" if result.ok else "The saved connector failed its test:"
    return FormResult(
        location=f"/connectors/{_id(ctx)}",
        notice=f"{verdict} {result.message.rstrip('.')}.{advice}",
        tone="good" if result.ok else "bad",
    )


def _id(ctx: PageContext) -> str:
    return ctx.request.match_info["id"]


def _editor(ctx: PageContext) -> Editor:
    return EDITORS[ctx.request.match_info["kind"]]


def _records(ctx: PageContext) -> Records[Any]:
    return _editor(ctx).records(ctx.viewer)


def _listing_path(ctx: PageContext) -> str:
    return f"/{ctx.request.match_info['kind']}"


def _to_listing(ctx: PageContext, notice: str, warning: str) -> FormResult:
    return FormResult(
        location=_listing_path(ctx),
        notice=f"{notice} {warning}".strip(),
        tone="warn" if warning else "good",
    )


async def _deletion_warning(ctx: PageContext, record: RecordView) -> str:
    editor = _editor(ctx)
    warnings = await editor.removal_warning(ctx.viewer, record), editor.deletion_warning(record)
    return " ".join(warnings).strip()


def _whole_form(ctx: PageContext, groups: Sequence[Group]) -> FormChanges:
    """Nothing is stored yet, so every field that has a value counts as changed."""
    texts = {name: each for name, each in ctx.form.texts.items() if name != ORIGINAL}
    return FormChanges(groups, texts, _editor(ctx).form_values(None))


async def _groups_of_new(ctx: PageContext) -> list[Group]:
    await ctx.viewer.discover()
    if not (scopes := await ctx.scopes("admin")):
        raise Forbidden("That takes the admin role in a repository.")
    scope = Field("scope", "Applies to", "select", options=scopes)
    return [Group("Scope", "It cannot be moved later.", [scope]), *_editor(ctx).groups(None)]


async def _refused_as_new(ctx: PageContext, refusal: Refusal) -> web.Response:
    form = _whole_form(ctx, await _groups_of_new(ctx)).refused(refusal)
    return await _form_page(ctx, None, form)


async def _edit_page(ctx: PageContext, avatar_refusal: Invalid | None = None) -> web.Response:
    editor, record = _editor(ctx), await _records(ctx).get(_id(ctx))
    form = FilledForm.showing(editor.groups(record), editor.form_values(record))
    return await _form_page(ctx, record, form, avatar_refusal)


async def _form_page(
    ctx: PageContext,
    record: RecordView | None,
    form: FilledForm,
    avatar_refusal: Invalid | None = None,
) -> web.Response:
    editor, viewer = _editor(ctx), ctx.viewer
    problems = await editor.problems(viewer, [record]) if record else {}
    return await ctx.render(
        "record.html",
        avatar_refusal.status if avatar_refusal else form.status,
        editor=editor,
        record=record,
        form=form,
        problems=problems.get(record.id, []) if record else [],
        removal_warning=await _deletion_warning(ctx, record) if record else "",
        avatar_errors=avatar_refusal.field_errors if avatar_refusal else (),
    )
