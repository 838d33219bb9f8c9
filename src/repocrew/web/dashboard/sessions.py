"""The list of sessions, and one session: its transcript as it grows, and its buttons."""

from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace
from typing import get_args

from aiohttp import web

from repocrew.sessions.transcripts.steps import Decided
from repocrew.store.models import LIVE, Conclusion
from repocrew.web.dashboard import formats
from repocrew.web.dashboard.context import PAGE_SIZE, PageContext
from repocrew.web.dashboard.guards import signed_in, signed_in_form
from repocrew.web.dashboard.rendering import link
from repocrew.web.dashboard.submissions import FormResult
from repocrew.web.dashboard.timeline import preview_of, timeline
from repocrew.web.operations import control, sessions, settings, starting
from repocrew.web.operations.errors import Refusal
from repocrew.web.operations.session_views import SessionView
from repocrew.web.operations.sessions import EventQuery, SessionQuery, TranscriptEvent
from repocrew.web.operations.setup import setup_steps

routes = web.RouteTableDef()

SESSION = "/sessions/{id:[0-9]{1,18}}"
STATUSES = {each: formats.status(each) for each in (*LIVE, *get_args(Conclusion))}
_ACTIONS: dict[str, Callable[[PageContext, int], Awaitable[SessionView]]] = {
    "approve": lambda ctx, id_: control.approve(ctx.viewer, id_, ctx.posted(control.Approve)),
    "reject": lambda ctx, id_: control.reject(ctx.viewer, id_, ctx.posted(control.Reject)),
    "cancel": lambda ctx, id_: control.cancel(ctx.viewer, id_),
    "continue": lambda ctx, id_: starting.resume(ctx.viewer, id_, ctx.posted(starting.Instruction)),
    "rerun": lambda ctx, id_: starting.rerun(ctx.viewer, id_),
}


@routes.get("/")
@signed_in
async def listing(ctx: PageContext) -> web.Response:
    status = ctx.filters.get("status")
    wanted = {"state" if status in LIVE else "conclusion": status}
    query = ctx.query(SessionQuery, limit=PAGE_SIZE, **wanted)
    return await ctx.render(
        "sessions.html",
        setup=[] if ctx.filters else await setup_steps(ctx.viewer),
        page=await sessions.page(ctx.viewer, query),
        scopes=await ctx.scopes(),
        statuses=STATUSES,
        paused_at=await _paused_at(ctx, query.scope),
    )


@routes.get(SESSION)
@signed_in
async def show(ctx: PageContext) -> web.Response:
    return await _page(ctx)


@routes.get(f"{SESSION}/next")
@signed_in
async def show_when_changed(ctx: PageContext) -> web.Response:
    """Answers once there is more than the browser has, or after a heartbeat's time."""
    async with aclosing(sessions.follow(ctx.viewer, _id(ctx), ctx.query(EventQuery))) as updates:
        first = await anext(updates)
        if not first.events and first.session.state == ctx.filters.get("state"):
            await anext(updates, None)
    # The forms keep their page's id, or each update would replace them.
    page_id = ctx.filters.get("page_id", ctx.page_id)
    return await _page(replace(ctx, page_id=page_id), shown_request=ctx.filters.get("request"))


@routes.post(f"{SESSION}/{{action:{'|'.join(_ACTIONS)}}}")
@signed_in_form
async def act(ctx: PageContext) -> FormResult | web.Response:
    try:
        session = await _ACTIONS[ctx.request.match_info["action"]](ctx, _id(ctx))
    except Refusal as refusal:
        return await _page(ctx, refusal, shown_request=ctx.form.text("id"))
    return FormResult(location=f"/sessions/{session.id}")


def _id(ctx: PageContext) -> int:
    return int(ctx.request.match_info["id"])


async def _page(
    ctx: PageContext, refusal: Refusal | None = None, shown_request: str | None = None
) -> web.Response:
    """`shown_request` is the id of the request for approval that the browser has been showing."""
    viewer = ctx.viewer
    session = await sessions.show(viewer, _id(ctx))
    events = (await sessions.events(viewer, session.id, EventQuery())).events
    stored = await sessions.visible(viewer, session.id)
    approval, here = session.approval, f"/sessions/{session.id}"
    waiting_request = approval.id if approval else None
    request_outcome = ""
    if shown_request and shown_request != waiting_request:
        request_outcome = _outcome_of(shown_request, events)
    return await replace(ctx, page=here).render(
        "session.html",
        refusal.status if refusal else 200,
        problem=str(refusal or ""),
        session=session,
        entries=timeline((each.at, each.step) for each in events),
        preview=approval and preview_of(approval.tool, approval.preview),
        request_outcome=request_outcome,
        next_url=link(
            f"{here}/next",
            after=events[-1].sequence if events else None,
            state=session.state,
            page_id=ctx.page_id,
            request=shown_request or waiting_request,
        ),
        may_control=await sessions.may_control(viewer, stored),
        is_python=bool(stored.definition.entry_point),
    )


def _outcome_of(request_id: str, events: list[TranscriptEvent]) -> str:
    for step in (each.step for each in events):
        if isinstance(step, Decided) and step.approval_id.startswith(request_id):
            return f"was {'approved' if step.approved else 'rejected'} by {step.by}"
    return "is no longer waiting"


async def _paused_at(ctx: PageContext, scope: str | None) -> str | None:
    if not (scope or ctx.viewer.is_operator):
        return None
    view = await settings.read(ctx.viewer, ctx.query(settings.SettingsQuery))
    return None if view.effective.enabled else view.scope
