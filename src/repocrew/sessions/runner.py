"""Runs rounds on this node. A session's newest round interrupts any older one."""

import asyncio
from dataclasses import dataclass

import sqlalchemy as sa

from repocrew.catalog.policies import policy_at
from repocrew.services import Services
from repocrew.sessions.lease import Superseded
from repocrew.sessions.lifecycle import Lifecycle
from repocrew.sessions.round import Claim, Round
from repocrew.sessions.transcripts.steps import STEP
from repocrew.sessions.transcripts.transcript import Transcript
from repocrew.store import approvals, sessions, transcripts
from repocrew.store.scopes import scopes_of


@dataclass(frozen=True)
class _Holder:
    lease: int
    task: asyncio.Task[None]


class Runner:
    def __init__(self, services: Services, lifecycle: Lifecycle, node_id: str) -> None:
        self._node_id = node_id
        self._services = services
        self._lifecycle = lifecycle
        self._holders: dict[int, _Holder] = {}
        self._winding_down = asyncio.Event()

    async def run(self, session_id: int, round_: int) -> bool:
        """Returns False if the round was interrupted, and so may still have work left."""
        claim = await self._services.db.write(self._claim, session_id, round_)
        if claim is None:
            return True
        installation_id = claim.session.repository.installation_id
        self._services.github.write_limits.by_installation[installation_id] = (
            claim.writes_per_minute
        )
        earlier = self._holders.get(session_id)
        if earlier and earlier.lease > claim.session.lease:
            return False
        holder = _Holder(claim.session.lease, asyncio.create_task(self._run_after(claim, earlier)))
        self._holders[session_id] = holder
        try:
            await holder.task
        except Superseded:
            return False
        except asyncio.CancelledError:
            # Pass on only the cancellation of this task itself, which happens at shutdown.
            if (current := asyncio.current_task()) and current.cancelling():
                raise
            return False
        finally:
            if self._holders.get(session_id) is holder:
                del self._holders[session_id]
        return True

    @property
    def is_winding_down(self) -> bool:
        return self._winding_down.is_set()

    def wind_down(self) -> None:
        """From now on, each session is released once its model call or tool call is stored."""
        self._winding_down.set()

    async def drop_superseded(self) -> None:
        """Interrupts what another node has cancelled or taken over."""
        if holders := dict(self._holders):
            leases = await self._services.db.read(sessions.leases, list(holders))
            for session_id, holder in holders.items():
                if leases.get(session_id) != holder.lease:
                    _interrupt(holder)

    async def _run_after(self, claim: Claim, earlier: _Holder | None) -> None:
        if earlier:
            _interrupt(earlier)
            await asyncio.wait([earlier.task])
        await Round(self._services, self._lifecycle, claim, self._winding_down).run()

    def _claim(self, db: sa.Connection, session_id: int, round_: int) -> Claim | None:
        if (session := sessions.claim(db, session_id, round_)) is None:
            return None
        steps = transcripts.steps_of(db, session_id)
        system, org, _ = scopes_of(session.repository)
        policy = policy_at(db, self._services.catalog.environment, [system, org])
        return Claim(
            session,
            # An ended session is reported without its transcript, which may be damaged.
            Transcript(STEP.validate_python(step.content) for step in steps if session.is_live),
            transcripts.edits_of(db, session_id),
            approvals.of_sessions(db, [session_id]) if steps else [],
            policy.github_writes_per_minute,
            self._node_id,
        )


def _interrupt(holder: _Holder) -> None:
    # A second cancellation would cut short the writes that the task is finishing.
    if not holder.task.cancelling():
        holder.task.cancel()
