"""Controlling a live session: answering its request for approval, or cancelling it."""

import sqlalchemy as sa

from repocrew.store import approvals
from repocrew.web.operations.errors import Conflict, Forbidden
from repocrew.web.operations.models import RequestModel, UserText
from repocrew.web.operations.session_views import SessionView
from repocrew.web.operations.sessions import may_control, show, visible
from repocrew.web.operations.starting import unpaused_policy
from repocrew.web.operations.viewer import Viewer


class Reject(RequestModel, frozen=True):
    id: str | None = None
    """The id of the request that you read. If another request waits by now, nothing is decided."""
    note: UserText | None = None
    """After a rejection, the model gets it as the call's result."""


class Approve(Reject, frozen=True):
    all: bool = False
    """Also lowers the session's `approval` from `commits` to `diffs`."""


async def approve(viewer: Viewer, session_id: int, request: Approve) -> SessionView:
    return await _decide(viewer, session_id, request, approved=True, for_all=request.all)


async def reject(viewer: Viewer, session_id: int, request: Reject) -> SessionView:
    return await _decide(viewer, session_id, request, approved=False, for_all=False)


async def cancel(viewer: Viewer, session_id: int) -> SessionView:
    await visible(viewer, session_id)
    reason = f"It was cancelled by {viewer.login}."
    if not await viewer.db.write(viewer.lifecycle.cancel, session_id, reason):
        raise Conflict("The session has ended already.")
    return await show(viewer, session_id)


async def _decide(
    viewer: Viewer, session_id: int, answer: Reject, *, approved: bool, for_all: bool
) -> SessionView:
    session = await visible(viewer, session_id)
    if not await may_control(viewer, session):
        raise Forbidden("Only someone who could have started that agent may decide.")
    note = viewer.redact(session.repository, answer.note or "")

    def store(db: sa.Connection) -> None:
        unpaused_policy(db, viewer, session.repository)
        if not (waiting := approvals.pending(db, [session_id])):
            raise Conflict("The session is not waiting for approval.")
        if answer.id and answer.id not in (waiting[0].id, waiting[0].short_id):
            raise Conflict("That request is no longer waiting; a newer one is.")
        viewer.lifecycle.decide(
            db, waiting[0], approved=approved, by=viewer.login, note=note, for_all=for_all
        )

    await viewer.db.write(store)
    return await show(viewer, session_id)
