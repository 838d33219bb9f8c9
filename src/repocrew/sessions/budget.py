"""Whether a session may make another model call."""

from dataclasses import dataclass

import sqlalchemy as sa

from repocrew.agents.definition import AgentDefinition
from repocrew.catalog.policies import policies_at
from repocrew.context.session import SessionContext
from repocrew.extensions.base import Stopped
from repocrew.sessions.lease import Superseded
from repocrew.settings import Policy, tighter_limit
from repocrew.store import sessions, usage
from repocrew.store.models import Session, budgeted_tokens
from repocrew.store.scopes import scopes_of

PAUSED = "repocrew is paused here."


@dataclass(frozen=True)
class Allowance:
    """What a session may still spend within its own and its callers' budgets, or infinity."""

    tokens: float
    cents: float


def max_turns(ctx: SessionContext) -> int:
    """Returns 0 if there is no limit."""
    return int(tighter_limit(ctx.agent.max_turns, ctx.policy.max_turns))


def max_tokens(ctx: SessionContext) -> float:
    """Returns 0 if there is no limit."""
    return tighter_limit(ctx.agent.max_tokens, ctx.policy.token_budget_per_session)


def check_turns(ctx: SessionContext, taken: int) -> None:
    if 0 < (limit := max_turns(ctx)) <= taken:
        raise Stopped("budget_exceeded", f"The budget of {limit} turns is spent.")


async def allowance(ctx: SessionContext) -> Allowance:
    """Raises if a budget is spent, the repository is paused, or another round has the session."""
    return await ctx.services.db.read(_allowance, ctx.services.catalog.environment, ctx.session)


def _allowance(db: sa.Connection, environment: Policy, session: Session) -> Allowance:
    lineage = [*(sessions.get(db, each) for each in session.origin.callers), session]
    spent = [sessions.spending(db, each.id) for each in lineage]
    if spent[-1].lease != session.lease:
        raise Superseded
    policies = policies_at(db, environment, scopes_of(session.repository))
    *_, policy = policies.values()
    if not policy.enabled:
        raise Stopped("cancelled", PAUSED)
    if reason := spent_daily_budget(db, policies):
        raise Stopped("budget_exceeded", reason)
    left = [_left(s.definition, used, policy) for s, used in zip(lineage, spent, strict=True)]
    return Allowance(min(each.tokens for each in left), min(each.cents for each in left))


def _left(agent: AgentDefinition, spent: sessions.Spending, policy: Policy) -> Allowance:
    tokens = tighter_limit(agent.max_tokens, policy.token_budget_per_session) or float("inf")
    cents = tighter_limit(agent.max_cost_cents, policy.max_cost_cents) or float("inf")
    left = Allowance(tokens - spent.tokens, cents - spent.cost_cents)
    if left.tokens <= 0:
        raise Stopped("budget_exceeded", f"The budget of {tokens:,} tokens is spent.")
    if left.cents <= 0:
        raise Stopped("budget_exceeded", f"The budget of {cents:g} cents is spent.")
    return left


def spent_daily_budget(db: sa.Connection, policies: dict[str, Policy]) -> str | None:
    """Names the daily budget that is used up, if one is."""
    inherited = (0, 0.0)
    for scope, policy in policies.items():
        limits = (policy.tokens_per_day, policy.cost_cents_per_day)
        # An inherited limit was checked for the enclosing scope, which spent at least as much.
        if limits != inherited:
            spent, level = usage.today(db, scope), scope.partition(":")[0]
            if 0 < policy.tokens_per_day <= budgeted_tokens(spent.tokens, spent.cached_tokens):
                return f"The {level}'s tokens_per_day are spent."
            if 0 < policy.cost_cents_per_day <= spent.cost_cents:
                return f"The {level}'s cost_cents_per_day are spent."
        inherited = limits
    return None
