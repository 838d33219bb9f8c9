"""What GitHub sent, and what the agents spent."""

from datetime import date, timedelta

from aiohttp import web

from repocrew.text.money import dollars, total_cost
from repocrew.web.dashboard import charts, formats
from repocrew.web.dashboard.context import PAGE_SIZE, PageContext
from repocrew.web.dashboard.guards import signed_in
from repocrew.web.operations import deliveries, usage

routes = web.RouteTableDef()


@routes.get("/deliveries")
@signed_in
async def show_deliveries(ctx: PageContext) -> web.Response:
    query = ctx.query(deliveries.DeliveryQuery, limit=PAGE_SIZE)
    page = await deliveries.page(ctx.viewer, query)
    return await ctx.render("deliveries.html", page=page, scopes=await ctx.scopes())


@routes.get("/usage")
@signed_in
async def show_usage(ctx: PageContext) -> web.Response:
    query = ctx.query(usage.UsageQuery)
    report = await usage.report(ctx.viewer, query)
    days = {date.fromisoformat(each.name): each for each in report.by_day}
    cost = charts.by_day(
        {day: each.cost_cents for day, each in days.items()},
        dollars,
        {
            day: total_cost(each.cost_cents, each.name in report.unpriced)
            for day, each in days.items()
        },
    )
    return await ctx.render(
        "usage.html",
        report=report,
        days=query.days,
        tokens=charts.by_day({day: each.tokens for day, each in days.items()}, formats.compact),
        cost=cost,
        addressed=_addressed_charts(report.outcomes, sorted(days)),
        scopes=await ctx.scopes(),
    )


def _addressed_charts(
    outcomes: list[usage.WeeklyOutcomes], days: list[date]
) -> dict[str, charts.Chart]:
    weeks = sorted({day - timedelta(days=day.weekday()) for day in days})
    found = {}
    for agent in sorted({each.agent for each in outcomes}):
        shares = {each.week: each.addressed_share for each in outcomes if each.agent == agent}
        captions = {w: formats.percent(shares[w]) if w in shares else "no findings" for w in weeks}
        heights = {week: shares.get(week, 0) for week in weeks}
        found[agent] = charts.by_day(heights, formats.percent, captions, top=1)
    return found
