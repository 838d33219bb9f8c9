"""A scope's settings and its emergency stop."""

from aiohttp import web

from repocrew.web.dashboard.changes import FormChanges
from repocrew.web.dashboard.context import PageContext
from repocrew.web.dashboard.forms import FilledForm
from repocrew.web.dashboard.guards import signed_in, signed_in_form
from repocrew.web.dashboard.rendering import link
from repocrew.web.dashboard.settings_form import groups_for
from repocrew.web.dashboard.submissions import FormResult
from repocrew.web.operations import readiness, settings
from repocrew.web.operations.errors import Forbidden, Invalid
from repocrew.web.operations.settings import SettingsChange, SettingsQuery, SettingsView

routes = web.RouteTableDef()


@routes.get("/settings")
@signed_in
async def show(ctx: PageContext) -> web.Response:
    if not (scope := ctx.filters.get("scope") or next(iter(await ctx.scopes()), None)):
        raise Forbidden("That takes write access to a repository.")
    view = await settings.read(ctx.viewer, SettingsQuery(scope=scope))
    return await _page(ctx, view, FilledForm.showing(groups_for(view.effective), view.spec))


@routes.post("/settings")
@signed_in_form
async def change(ctx: PageContext) -> FormResult | web.Response:
    def changes_to(view: SettingsView) -> FormChanges:
        return FormChanges(groups_for(view.effective), ctx.form.texts, view.spec)

    query = ctx.posted(SettingsQuery)
    try:
        view = await settings.edit(ctx.viewer, query.scope, lambda now: changes_to(now).values())
    except Invalid as refusal:
        view = await settings.read(ctx.viewer, query)
        return await _page(ctx, view, changes_to(view).refused(refusal))
    return FormResult(location=link("/settings", scope=view.scope), notice="Saved.")


@routes.post("/settings/{action:pause|resume}")
@signed_in_form
async def pause_or_resume(ctx: PageContext) -> FormResult:
    spec = {"enabled": False if ctx.request.match_info["action"] == "pause" else None}
    scope = ctx.posted(SettingsQuery).scope
    view = await settings.change(ctx.viewer, SettingsChange(scope=scope, spec=spec))
    return FormResult(location=link("/settings", scope=view.scope))


async def _page(ctx: PageContext, view: SettingsView, form: FilledForm) -> web.Response:
    return await ctx.render(
        "settings.html",
        form.status,
        view=view,
        form=form,
        scopes=await ctx.scopes(),
        may_edit=await _may_edit(ctx, view.scope),
        budget_warnings=await readiness.budget_warnings(ctx.viewer, view.scope),
    )


async def _may_edit(ctx: PageContext, scope: str) -> bool:
    try:
        await ctx.viewer.scope(scope, "admin")
    except Forbidden:
        return False
    return True
