"""The viewer's repositories, and the agents that apply to one."""

from aiohttp import web

from repocrew.agents.trigger_options import Triggers
from repocrew.web.dashboard.visits import Visit, signed_in
from repocrew.web.operations.crew import crew_of

routes = web.RouteTableDef()


@routes.get("/repos")
@signed_in
async def listing(visit: Visit) -> web.Response:
    await visit.viewer.discover()
    return await visit.render("repositories.html", repositories=await visit.viewer.repositories())


@routes.get("/repos/{owner}/{name}")
@signed_in
async def show(visit: Visit) -> web.Response:
    crew = await crew_of(visit.viewer, "{owner}/{name}".format_map(visit.request.match_info))
    triggers = {
        each.id: Triggers.model_validate(dict(each)["triggers"]).events for each in crew.agents
    }
    return await visit.render("repository.html", crew=crew, triggers=triggers)
