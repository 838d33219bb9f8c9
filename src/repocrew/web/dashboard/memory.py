"""The notes and lessons that agents keep."""

from aiohttp import web

from repocrew.web.dashboard.submissions import FormResult
from repocrew.web.dashboard.visits import PAGE_SIZE, Visit, signed_in, signed_in_form
from repocrew.web.operations import memories

routes = web.RouteTableDef()


@routes.get("/memory")
@signed_in
async def listing(visit: Visit) -> web.Response:
    page = await memories.page(visit.viewer, visit.query(memories.MemoryQuery, limit=PAGE_SIZE))
    return await visit.render("memory.html", page=page, scopes=await visit.scopes("admin"))


@routes.post("/memory/{id:[\\w-]+}/delete")
@signed_in_form
async def erase(visit: Visit) -> FormResult:
    await memories.erase(visit.viewer, visit.request.match_info["id"])
    return FormResult(location=visit.page or "/memory", notice="Erased.")
