"""Runs rounds on this node. A session's newest round interrupts any older one."""

import asyncio
from dataclasses import dataclass

import sqlalchemy as sa

from repocrew.catalog.policies import policy_at
from repocrew.services import Services
from repocrew.sessions.lease import Superseded
from repocrew.sessions.lifecycle import Lifecycle
from repocrew.sessions.round import Claim, Round
from repocrew.sessions.transcripts import storage
from repocrew.sessions.transcripts.transcript import Transcript
from repocrew.store import approvals, sessions
from repocrew.store.scopes import scopes_of


@dataclass(frozen=True)
class _RunningRound:
    lease: int
    task: asyncio.Task[None]


class Runner:
    def __init__(self, services: Services, lifecycle: Lifecycle, node_id: str) -> None:
        self._node_id = node_id
        self._services = services
        self._lifecycle = lifecycle
        self._rounds: dict[int, _RunningRound] = {}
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
        earlier = self._rounds.get(session_id)
        if earlier and earlier.lease > claim.session.lease:
            return False
        running = _RunningRound(
            claim.session.lease, asyncio.create_task(self._run_after(claim, earlier))
        )
        self._rounds[session_id] = running
        try:
            await running.task
        except Superseded:
            return False
        except asyncio.CancelledError:
            # Pass on only the cancellation of this task itself, which happens at shutdown.
            if (current := asyncio.current_task()) and current.cancelling():
                raise
            return False
        finally:
            if self._rounds.get(session_id) is running:
                del self._rounds[session_id]
        return True

    @property
    def is_winding_down(self) -> bool:
        return self._winding_down.is_set()

    def wind_down(self) -> None:
        """From now on, each session is released once its model call or tool call is stored."""
        self._winding_down.set()

    async def drop_superseded(self) -> None:
        """Interrupts the sessions that another node has cancelled or taken over."""
        if rounds := dict(self._rounds):
            leases = await self._services.db.read(sessions.leases, list(rounds))
            for session_id, running in rounds.items():
                if leases.get(session_id) != running.lease:
                    _interrupt(running)

    async def _run_after(self, claim: Claim, earlier: _RunningRound | None) -> None:
        if earlier:
            _interrupt(earlier)
            await asyncio.wait([earlier.task])
        await Round(self._services, self._lifecycle, claim, self._winding_down).run()

    def _claim(self, db: sa.Connection, session_id: int, round_: int) -> Claim | None:
        if (session := sessions.claim(db, session_id, round_)) is None:
            return None
        # An ended session is reported without its transcript, which may be damaged.
        steps = storage.load_steps(db, session_id) if session.is_live else []
        is_new = session.is_live and not steps
        system, org, _ = scopes_of(session.repository)
        policy = policy_at(db, self._services.catalog.environment, [system, org])
        return Claim(
            session,
            Transcript(steps),
            storage.load_edits(db, session_id),
            [] if is_new else approvals.of_sessions(db, [session_id]),
            policy.github_writes_per_minute,
            self._node_id,
        )


def _interrupt(running: _RunningRound) -> None:
    # A second cancellation would cut short the writes that the task is finishing.
    if not running.task.cancelling():
        running.task.cancel()
