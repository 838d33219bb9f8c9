"""The settings in force at each scope."""

from collections.abc import Sequence

import sqlalchemy as sa

from repocrew.settings import Policy
from repocrew.store.scopes import SYSTEM, scopes_of, settings_at
from repocrew.triggers.events import Repository


def policies_at(db: sa.Connection, environment: Policy, scopes: Sequence[str]) -> dict[str, Policy]:
    """Return the policy of each scope, widest first. System values override the environment."""
    stored = settings_at(db, scopes)
    policy, found = environment, {}
    for scope in scopes:
        if scope == SYSTEM and stored.get(scope):
            # A stop set in the environment outranks stored settings, so only a restart lifts it.
            stop = {} if environment.enabled else {"enabled": False}
            policy = Policy.model_validate(policy.model_dump() | stored[scope] | stop)
        else:
            policy = policy.tightened(stored.get(scope, {}))
        found[scope] = policy
    return found


def policy_at(db: sa.Connection, environment: Policy, scopes: Sequence[str]) -> Policy:
    """Return the policy of the last, and so narrowest, of the scopes."""
    return policies_at(db, environment, scopes)[scopes[-1]]


def policy_of(db: sa.Connection, environment: Policy, repository: Repository) -> Policy:
    return policy_at(db, environment, scopes_of(repository))
