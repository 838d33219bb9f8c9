"""The viewer's repositories, and the agents that apply to one."""

from aiohttp import web

from repocrew.agents.trigger_options import Triggers
from repocrew.web.dashboard.context import PageContext
from repocrew.web.dashboard.guards import signed_in
from repocrew.web.operations.crew import crew_of

routes = web.RouteTableDef()


@routes.get("/repos")
@signed_in
async def listing(ctx: PageContext) -> web.Response:
    await ctx.viewer.discover()
    return await ctx.render("repositories.html", repositories=await ctx.viewer.repositories())


@routes.get("/repos/{owner}/{name}")
@signed_in
async def show(ctx: PageContext) -> web.Response:
    crew = await crew_of(ctx.viewer, "{owner}/{name}".format_map(ctx.request.match_info))
    triggers = {
        each.id: Triggers.model_validate(dict(each)["triggers"]).events for each in crew.agents
    }
    return await ctx.render("repository.html", crew=crew, triggers=triggers)
