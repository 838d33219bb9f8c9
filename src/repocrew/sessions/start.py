"""The one way to start a session, and the rules on who may start what.

Triggers, the API, reruns, delegation and `repocrew try` all call `start`.
"""

from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from repocrew.catalog import Member
from repocrew.sessions.inheritance import as_delegate
from repocrew.sessions.lifecycle import Lifecycle
from repocrew.sessions.permission import Requester
from repocrew.sessions.steering import session_to_steer
from repocrew.settings import Policy
from repocrew.store import repositories, sessions, usage
from repocrew.store.database import now
from repocrew.store.models import Origin, Progress
from repocrew.store.usage import Spent
from repocrew.text.plural import plural
from repocrew.triggers.access import access_objection


class NotStarted(Exception):
    """The message is a clause, such as "it is disabled", that callers build into a sentence."""

    def __init__(self, cause: Literal["forbidden", "unavailable", "quota"], reason: str) -> None:
        super().__init__(reason)
        self.cause = cause


@dataclass(frozen=True)
class StartRequest:
    member: Member
    origin: Origin
    requester: Requester


def start(
    db: sa.Connection,
    lifecycle: Lifecycle,
    request: StartRequest,
    policy: Policy,
    *,
    progress: Progress | None = None,
    trial: bool = False,
) -> int:
    """Queues a session in the caller's transaction and returns its id, or raises `NotStarted`.

    A `trial` runs its author's own agent against the simulator, so no rule applies to it.
    """
    agent, origin = request.member.definition, request.origin
    repository_id = origin.event.repository.id
    repositories.lock(db, repository_id)
    if not trial:
        check_rules(request, policy)
        _check_quotas(db, origin, policy)
    if origin.callers:
        agent = as_delegate(agent, sessions.get(db, origin.callers[-1]).definition)
    origin = origin.model_copy(update={"steers": session_to_steer(db, agent.handle, origin)})
    session_id = sessions.add(db, agent, origin, policy.max_concurrent_sessions, progress)
    usage.add(db, repository_id, agent.handle, Spent(1, 0, 0))
    lifecycle.admit(db, repository_id)
    return session_id


def check_available(member: Member) -> None:
    if member.errors:
        raise NotStarted("unavailable", f"it has an error: {member.errors[0]}")
    if not member.definition.enabled:
        raise NotStarted("unavailable", "it is disabled")


def check_rules(request: StartRequest, policy: Policy) -> None:
    """Applies the rules that need no database, so that callers can also ask ahead."""
    requester, owner = request.requester, request.origin.event.repository.owner
    if not policy.admits(owner):
        raise NotStarted("forbidden", f"{owner} is not in allowed_owners")
    if requester.login.lower() in policy.banned_users:
        raise NotStarted("forbidden", f"{requester.login} is banned")
    check_available(request.member)
    agent = request.member.definition
    if miss := access_objection(agent, requester.trigger, requester.role, requester.item):
        raise NotStarted("forbidden", miss.reason)
    if not requester.is_allowed_caller:
        raise NotStarted("forbidden", f"{requester.login} is not in its `allowed_callers`")
    if not policy.enabled:
        raise NotStarted("unavailable", "repocrew is paused here")


def _check_quotas(db: sa.Connection, origin: Origin, policy: Policy) -> None:
    limit = policy.max_sessions_per_day
    if limit and usage.today(db, f"repo:{origin.event.repository.id}").sessions >= limit:
        reason = f"the repository has used its {plural(limit, 'session')} for today"
        raise NotStarted("quota", reason)
    limit, person = policy.outsider_sessions_per_day, origin.standing.person
    midnight = now().replace(hour=0, minute=0, second=0, microsecond=0)
    is_limited = limit and origin.standing.restricted
    if is_limited and sessions.restricted_since(db, person, midnight) >= limit:
        allowed = plural(limit, "session")
        reason = f"{person} has used the {allowed} that an outsider may start in a day"
        raise NotStarted("quota", reason)
