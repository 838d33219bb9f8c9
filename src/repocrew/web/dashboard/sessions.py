"""The list of sessions, and one session: its transcript as it grows, and the ways to steer it."""

from collections.abc import Awaitable, Callable
from typing import get_args

from aiohttp import web

from repocrew.store.models import LIVE, Conclusion
from repocrew.web.dashboard import formats
from repocrew.web.dashboard.rendering import redirect
from repocrew.web.dashboard.timeline import preview_of, timeline
from repocrew.web.dashboard.visits import PAGE_SIZE, Visit, signed_in
from repocrew.web.operations import sessions, settings, starting, steering
from repocrew.web.operations.errors import Refusal
from repocrew.web.operations.sessions import EventQuery, SessionQuery, SessionView

routes = web.RouteTableDef()

SESSION = "/sessions/{id:[0-9]{1,18}}"
STATUSES = {each: formats.status(each) for each in (*LIVE, *get_args(Conclusion))}
_ACTIONS: dict[str, Callable[[Visit, int], Awaitable[SessionView]]] = {
    "approve": lambda v, id_: steering.approve(v.viewer, id_, v.posted(steering.Approve)),
    "reject": lambda v, id_: steering.reject(v.viewer, id_, v.posted(steering.Answer)),
    "cancel": lambda v, id_: steering.cancel(v.viewer, id_),
    "continue": lambda v, id_: starting.resume(v.viewer, id_, v.posted(starting.Instruction)),
    "rerun": lambda v, id_: starting.rerun(v.viewer, id_),
}


@routes.get("/")
@signed_in
async def listing(visit: Visit) -> web.Response:
    status = visit.filters.get("status")
    wanted = {"state" if status in LIVE else "conclusion": status}
    query = visit.query(SessionQuery, limit=PAGE_SIZE, **wanted)
    return await visit.render(
        "sessions.html",
        page=await sessions.page(visit.viewer, query),
        scopes=await visit.scopes(),
        statuses=STATUSES,
        paused_at=await _paused_at(visit, query.scope),
    )


@routes.get(SESSION)
@signed_in
async def show(visit: Visit) -> web.Response:
    return await _page(visit)


@routes.get(f"{SESSION}/next")
@signed_in
async def show_when_changed(visit: Visit) -> web.Response:
    """Answers once there is more than the browser has, or after a heartbeat's time."""
    feed = sessions.follow(visit.viewer, _id(visit), visit.query(EventQuery))
    first = await anext(feed)
    if not first.events and first.session.state == visit.filters.get("state"):
        await anext(feed, None)
    return await _page(visit)


@routes.post(f"{SESSION}/{{action:{'|'.join(_ACTIONS)}}}")
@signed_in
async def steer(visit: Visit) -> web.Response:
    try:
        session = await _ACTIONS[visit.request.match_info["action"]](visit, _id(visit))
    except Refusal as refusal:
        return await _page(visit, refusal)
    return redirect(f"/sessions/{session.id}")


def _id(visit: Visit) -> int:
    return int(visit.request.match_info["id"])


async def _page(visit: Visit, refusal: Refusal | None = None) -> web.Response:
    viewer = visit.viewer
    session = await sessions.show(viewer, _id(visit))
    events = (await sessions.events(viewer, session.id, EventQuery())).events
    approval = session.approval
    return await visit.render(
        "session.html",
        refusal.status if refusal else 200,
        problem=str(refusal or ""),
        session=session,
        entries=timeline((each.at, each.step) for each in events),
        last_sequence=events[-1].sequence if events else None,
        preview=approval and preview_of(approval.tool, approval.preview),
        may_steer=await sessions.may_steer(viewer, await sessions.visible(viewer, session.id)),
    )


async def _paused_at(visit: Visit, scope: str | None) -> str | None:
    if not (scope or visit.viewer.is_operator):
        return None
    view = await settings.read(visit.viewer, visit.query(settings.SettingsQuery))
    return None if view.effective.enabled else view.scope
