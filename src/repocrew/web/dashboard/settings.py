"""A scope's settings and its emergency stop."""

from aiohttp import web

from repocrew.web.dashboard.changes import FormChanges
from repocrew.web.dashboard.forms import Filled
from repocrew.web.dashboard.rendering import link
from repocrew.web.dashboard.settings_form import groups_for
from repocrew.web.dashboard.submissions import FormResult
from repocrew.web.dashboard.visits import Visit, signed_in, signed_in_form
from repocrew.web.operations import readiness, settings
from repocrew.web.operations.errors import Forbidden, Invalid
from repocrew.web.operations.settings import SettingsChange, SettingsQuery, SettingsView

routes = web.RouteTableDef()


@routes.get("/settings")
@signed_in
async def show(visit: Visit) -> web.Response:
    if not (scope := visit.filters.get("scope") or next(iter(await visit.scopes()), None)):
        raise Forbidden("That takes write access to a repository.")
    view = await settings.read(visit.viewer, SettingsQuery(scope=scope))
    return await _page(visit, view, Filled.showing(groups_for(view.effective), view.spec))


@routes.post("/settings")
@signed_in_form
async def change(visit: Visit) -> FormResult | web.Response:
    def changes_to(view: SettingsView) -> FormChanges:
        return FormChanges(groups_for(view.effective), visit.form.texts, view.spec)

    query = visit.posted(SettingsQuery)
    try:
        view = await settings.edit(visit.viewer, query.scope, lambda now: changes_to(now).values())
    except Invalid as refusal:
        view = await settings.read(visit.viewer, query)
        return await _page(visit, view, changes_to(view).refused(refusal))
    return FormResult(location=link("/settings", scope=view.scope), notice="Saved.")


@routes.post("/settings/{action:pause|resume}")
@signed_in_form
async def pause_or_resume(visit: Visit) -> FormResult:
    spec = {"enabled": False if visit.request.match_info["action"] == "pause" else None}
    scope = visit.posted(SettingsQuery).scope
    view = await settings.change(visit.viewer, SettingsChange(scope=scope, spec=spec))
    return FormResult(location=link("/settings", scope=view.scope))


async def _page(visit: Visit, view: SettingsView, form: Filled) -> web.Response:
    return await visit.render(
        "settings.html",
        form.status,
        view=view,
        form=form,
        scopes=await visit.scopes(),
        may_edit=await _may_edit(visit, view.scope),
        budget_warnings=await readiness.budget_warnings(visit.viewer, view.scope),
    )


async def _may_edit(visit: Visit, scope: str) -> bool:
    try:
        await visit.viewer.scope(scope, "admin")
    except Forbidden:
        return False
    return True
