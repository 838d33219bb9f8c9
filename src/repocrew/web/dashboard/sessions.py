"""The list of sessions, and one session: its transcript as it grows, and the ways to steer it."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import get_args

from aiohttp import web

from repocrew.sessions.transcripts.steps import Decided
from repocrew.store.models import LIVE, Conclusion
from repocrew.web.dashboard import formats
from repocrew.web.dashboard.rendering import link
from repocrew.web.dashboard.submissions import FormResult
from repocrew.web.dashboard.timeline import preview_of, timeline
from repocrew.web.dashboard.visits import PAGE_SIZE, Visit, signed_in, signed_in_form
from repocrew.web.operations import control, sessions, settings, starting
from repocrew.web.operations.errors import Refusal
from repocrew.web.operations.session_views import SessionView
from repocrew.web.operations.sessions import EventQuery, SessionQuery, TranscriptEvent
from repocrew.web.operations.setup import setup_steps

routes = web.RouteTableDef()

SESSION = "/sessions/{id:[0-9]{1,18}}"
STATUSES = {each: formats.status(each) for each in (*LIVE, *get_args(Conclusion))}
_ACTIONS: dict[str, Callable[[Visit, int], Awaitable[SessionView]]] = {
    "approve": lambda v, id_: control.approve(v.viewer, id_, v.posted(control.Approve)),
    "reject": lambda v, id_: control.reject(v.viewer, id_, v.posted(control.Reject)),
    "cancel": lambda v, id_: control.cancel(v.viewer, id_),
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
        setup=[] if visit.filters else await setup_steps(visit.viewer),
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
    # The forms keep their page's id, or each update would replace them.
    page_id = visit.filters.get("page_id", visit.page_id)
    return await _page(replace(visit, page_id=page_id), shown_request=visit.filters.get("request"))


@routes.post(f"{SESSION}/{{action:{'|'.join(_ACTIONS)}}}")
@signed_in_form
async def act(visit: Visit) -> FormResult | web.Response:
    try:
        session = await _ACTIONS[visit.request.match_info["action"]](visit, _id(visit))
    except Refusal as refusal:
        return await _page(visit, refusal, shown_request=visit.form.text("id"))
    return FormResult(location=f"/sessions/{session.id}")


def _id(visit: Visit) -> int:
    return int(visit.request.match_info["id"])


async def _page(
    visit: Visit, refusal: Refusal | None = None, shown_request: str | None = None
) -> web.Response:
    """`shown_request` is the id of the request for approval that the browser has been showing."""
    viewer = visit.viewer
    session = await sessions.show(viewer, _id(visit))
    events = (await sessions.events(viewer, session.id, EventQuery())).events
    stored = await sessions.visible(viewer, session.id)
    approval, here = session.approval, f"/sessions/{session.id}"
    is_gone = shown_request and shown_request != (approval and approval.id)
    return await replace(visit, page=here).render(
        "session.html",
        refusal.status if refusal else 200,
        problem=str(refusal or ""),
        session=session,
        entries=timeline((each.at, each.step) for each in events),
        preview=approval and preview_of(approval.tool, approval.preview),
        request_fate=_fate(shown_request, events) if shown_request and is_gone else "",
        next_url=link(
            f"{here}/next",
            after=events[-1].sequence if events else None,
            state=session.state,
            page_id=visit.page_id,
            request=shown_request or (approval.id if approval else None),
        ),
        may_control=await sessions.may_control(viewer, stored),
        is_python=bool(stored.definition.entry_point),
    )


def _fate(request_id: str, events: list[TranscriptEvent]) -> str:
    for step in (each.step for each in events):
        if isinstance(step, Decided) and step.approval_id.startswith(request_id):
            return f"was {'approved' if step.approved else 'rejected'} by {step.by}"
    return "is no longer waiting"


async def _paused_at(visit: Visit, scope: str | None) -> str | None:
    if not (scope or visit.viewer.is_operator):
        return None
    view = await settings.read(visit.viewer, visit.query(settings.SettingsQuery))
    return None if view.effective.enabled else view.scope
