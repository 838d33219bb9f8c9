"""Keeps each session on this node in the hands of one task, the newest."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sa

from repocrew.services import Services
from repocrew.sessions.lifecycle import Lifecycle, Superseded
from repocrew.sessions.rounds import Claim, Round
from repocrew.sessions.steps import STEP
from repocrew.sessions.transcript import Transcript
from repocrew.store import approvals, sessions, transcripts


@dataclass(frozen=True)
class _Holder:
    lease: int
    task: asyncio.Task[None]


class Runner:
    def __init__(self, services: Services, lifecycle: Lifecycle) -> None:
        self._services = services
        self._lifecycle = lifecycle
        self._holders: dict[int, _Holder] = {}

    async def run(self, session_id: int, round_: int) -> None:
        claim = await self._services.db.write(_claim, session_id, round_)
        if claim is None:
            return
        earlier = self._holders.get(session_id)
        if earlier and earlier.lease > claim.session.lease:
            return
        holder = _Holder(claim.session.lease, asyncio.create_task(self._play(claim, earlier)))
        self._holders[session_id] = holder
        try:
            await holder.task
        except asyncio.CancelledError:
            # Only the cancellation of this very task, at shutdown, is passed on.
            if (current := asyncio.current_task()) and current.cancelling():
                raise
        finally:
            if self._holders.get(session_id) is holder:
                del self._holders[session_id]

    async def drop_superseded(self) -> None:
        """Interrupts what another node has cancelled or taken over."""
        if holders := dict(self._holders):
            leases = await self._services.db.read(sessions.leases, list(holders))
            for session_id, holder in holders.items():
                if leases.get(session_id) != holder.lease:
                    _interrupt(holder)

    async def _play(self, claim: Claim, earlier: _Holder | None) -> None:
        if earlier:
            _interrupt(earlier)
            await asyncio.wait([earlier.task])
        with suppress(Superseded):
            await Round(self._services, self._lifecycle, claim).play()


def _interrupt(holder: _Holder) -> None:
    # A second cancellation would cut short the writes that it is seeing through.
    if not holder.task.cancelling():
        holder.task.cancel()


def _claim(db: sa.Connection, session_id: int, round_: int) -> Claim | None:
    if (session := sessions.claim(db, session_id, round_)) is None:
        return None
    steps = transcripts.steps_of(db, session_id)
    return Claim(
        session,
        Transcript(STEP.validate_python(step.content) for step in steps),
        transcripts.edits_of(db, session_id),
        approvals.of_sessions(db, [session_id]) if steps else [],
    )
