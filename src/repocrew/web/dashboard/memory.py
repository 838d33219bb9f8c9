"""The notes and lessons that agents keep."""

from aiohttp import web

from repocrew.web.dashboard.context import PAGE_SIZE, PageContext
from repocrew.web.dashboard.guards import signed_in, signed_in_form
from repocrew.web.dashboard.submissions import FormResult
from repocrew.web.operations import memories

routes = web.RouteTableDef()


@routes.get("/memory")
@signed_in
async def listing(ctx: PageContext) -> web.Response:
    page = await memories.page(ctx.viewer, ctx.query(memories.MemoryQuery, limit=PAGE_SIZE))
    return await ctx.render("memory.html", page=page, scopes=await ctx.scopes("admin"))


@routes.post("/memory/{id:[\\w-]+}/delete")
@signed_in_form
async def erase(ctx: PageContext) -> FormResult:
    await memories.erase(ctx.viewer, ctx.request.match_info["id"])
    return FormResult(location=ctx.page or "/memory", notice="Erased.")
