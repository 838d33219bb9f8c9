"""The settings in force at each scope."""

from collections.abc import Sequence

import sqlalchemy as sa

from repocrew.settings import Policy
from repocrew.store.scopes import SYSTEM, scopes_of, wishes_at
from repocrew.triggers.events import Repository


def policies_at(db: sa.Connection, environment: Policy, scopes: Sequence[str]) -> dict[str, Policy]:
    """For scopes given farthest first. The system's stored values replace the environment's."""
    wishes = wishes_at(db, scopes)
    policy, found = environment, {}
    for scope in scopes:
        if scope == SYSTEM and wishes.get(scope):
            # Only a restart lifts a stop that the environment orders.
            stop = {} if environment.enabled else {"enabled": False}
            policy = Policy.model_validate(policy.model_dump() | wishes[scope] | stop)
        else:
            policy = policy.tightened(wishes.get(scope, {}))
        found[scope] = policy
    return found


def policy_of(db: sa.Connection, environment: Policy, repository: Repository) -> Policy:
    scopes = scopes_of(repository)
    return policies_at(db, environment, scopes)[scopes[-1]]
