"""A scope's settings and its emergency stop, and what agents remember."""

from typing import get_args

from aiohttp import web

from repocrew.agents.toolset import Approval
from repocrew.settings import Policy
from repocrew.web.dashboard.forms import PLAIN, Field, Filled, Group, fields_of, texts_of
from repocrew.web.dashboard.rendering import link, redirect
from repocrew.web.dashboard.visits import PAGE_SIZE, Visit, signed_in
from repocrew.web.operations import memories, settings
from repocrew.web.operations.errors import Forbidden, Invalid
from repocrew.web.operations.settings import SettingsChange, SettingsQuery, SettingsView

routes = web.RouteTableDef()

_ABOUT = {
    "select": ("Permissions", "An organisation or a repository may only tighten what it inherits."),
    "number": ("Limits", "Blank inherits. For a limit, 0 is none."),
    "line": ("Lists", "With commas between. Blank inherits."),
}


@routes.get("/settings")
@signed_in
async def show(visit: Visit) -> web.Response:
    if not (scope := visit.filters.get("scope") or next(iter(await visit.scopes()), None)):
        raise Forbidden("That takes write access to a repository.")
    return await _page(visit, await settings.read(visit.viewer, SettingsQuery(scope=scope)))


@routes.post("/settings")
@signed_in
async def change(visit: Visit) -> web.Response:
    view = await settings.read(visit.viewer, visit.posted(SettingsQuery))
    fields, typed = fields_of(_groups(view)), visit.form.texts
    shown = texts_of(fields, view.spec)
    # A blank box may also stand for an empty list, so only what was altered is sent.
    altered = [each for each in fields if typed.get(each.name, "") != shown.get(each.name, "")]
    spec = {each.name: each.value_in(typed) for each in altered}
    try:
        await settings.change(visit.viewer, SettingsChange(scope=view.scope, spec=spec))
    except Invalid as refusal:
        return await _page(visit, view, refusal)
    return redirect(link("/settings", scope=view.scope, done="saved"))


@routes.post("/settings/{action:pause|resume}")
@signed_in
async def pause_or_resume(visit: Visit) -> web.Response:
    spec = {"enabled": False if visit.request.match_info["action"] == "pause" else None}
    scope = visit.posted(SettingsQuery).scope
    view = await settings.change(visit.viewer, SettingsChange(scope=scope, spec=spec))
    return redirect(link("/settings", scope=view.scope))


@routes.get("/memory")
@signed_in
async def show_memory(visit: Visit) -> web.Response:
    page = await memories.page(visit.viewer, visit.query(memories.MemoryQuery, limit=PAGE_SIZE))
    return await visit.render("memory.html", page=page, scopes=await visit.scopes("admin"))


@routes.post("/memory/{id:[\\w-]+}/delete")
@signed_in
async def erase(visit: Visit) -> web.Response:
    await memories.erase(visit.viewer, visit.request.match_info["id"])
    return redirect(link("/memory", done="deleted"))


async def _page(visit: Visit, view: SettingsView, refusal: Invalid | None = None) -> web.Response:
    groups = _groups(view)
    texts = visit.form.texts if refusal else texts_of(fields_of(groups), view.spec)
    form = Filled(groups, texts, refusal)
    return await visit.render(
        "settings.html",
        form.status,
        view=view,
        form=form,
        scopes=await visit.scopes(),
        may_edit=await _may_edit(visit, view.scope),
    )


async def _may_edit(visit: Visit, scope: str) -> bool:
    try:
        await visit.viewer.scope(scope, "admin")
    except Forbidden:
        return False
    return True


def _groups(view: SettingsView) -> list[Group]:
    fields = [_field(name, value) for name, value in view.effective if name != "enabled"]
    return [
        Group(title, about, [each for each in fields if each.control == control])
        for control, (title, about) in _ABOUT.items()
    ]


def _field(name: str, in_force: object) -> Field:
    written = "any" if in_force is None else PLAIN.write(in_force) or "none"
    hint, kind = f"In force: {written}", Policy.model_fields[name].annotation
    if kind in (bool, Approval):
        choices = ("true", "false") if kind is bool else get_args(Approval)
        return Field(name, name, "select", hint, options={"": "Inherit"} | {c: c for c in choices})
    if kind in (int, float):
        return Field(name, name, "number", hint)
    return Field(name, name, "line", hint, wide=True)
