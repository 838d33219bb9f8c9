"""Finds what would stop an agent from starting, and cost budgets that cannot be enforced."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import sqlalchemy as sa

from repocrew.agents.definition import AgentDefinition
from repocrew.catalog.connectors import visible_connectors
from repocrew.catalog.policies import policies_at, policy_at
from repocrew.llm.prices import has_price
from repocrew.services import Services
from repocrew.sessions.budget import PAUSED, spent_daily_budget
from repocrew.settings import Policy, SettingsError
from repocrew.store import records, scopes, usage
from repocrew.store.records import Record
from repocrew.triggers.events import Repository
from repocrew.web.operations.viewer import Viewer

NO_MODEL = "No model is configured. Store a default connector, or set `OPENAI_BASE_URL`."


@dataclass(frozen=True)
class Readiness:
    """Judges agents by the settings and connectors of one scope."""

    services: Services
    policy: Policy
    connectors: Sequence[Record]

    @classmethod
    def at(cls, db: sa.Connection, services: Services, chain: Sequence[str]) -> Self:
        policy = policy_at(db, services.catalog.environment, chain)
        return cls(services, policy, visible_connectors(db, chain, policy))

    def obstacles(self, agent: AgentDefinition) -> Iterator[str]:
        """Why the agent cannot work here, although its definition has no error."""
        if agent.trigger and agent.trigger.on == "off":
            yield "Nobody may start it: its `trigger` is off."
        if agent.entry_point:
            off = None if self.policy.allow_commands else "`allow_commands` is off"
            if reason := off or self.services.sandbox.unavailable:
                yield f"A Python agent needs the sandbox: {reason}."
            return  # It may never call a model.
        try:
            if self.services.connectors.choose(agent, self.connectors, self.policy) is None:
                yield NO_MODEL
        except SettingsError as error:
            yield f"Its connector's key cannot be read: {error}."

    def unpriced_model(self, agent: AgentDefinition) -> str | None:
        """The agent's model, if a cost budget applies and no price is known for it."""
        policy = self.policy
        if not (agent.max_cost_cents or policy.max_cost_cents or policy.cost_cents_per_day):
            return None
        with suppress(SettingsError):
            if choice := self.services.connectors.choose(agent, self.connectors, policy):
                connector, named = choice.connector, agent.model or "inherit"
                is_hint = agent.model_is_hint or choice.fell_back or named == "inherit"
                model = connector.aliases.get(named, connector.default_model if is_hint else named)
                if not (model and has_price(connector, model)):
                    return f"`{model}`" if model else "the endpoint's default model"
        return None

    def budget_warnings(self, *agents: AgentDefinition) -> list[str]:
        models = sorted({model for each in agents if (model := self.unpriced_model(each))})
        return [
            f"No price is known for {model}, so the cost budget does not limit it, unless the "
            "endpoint reports each call's cost. Add a price to its connector."
            for model in models
        ]


def repository_obstacles(
    db: sa.Connection, environment: Policy, repository: Repository
) -> Iterator[str]:
    """Why no agent at all can work in the repository now."""
    policies = policies_at(db, environment, scopes.scopes_of(repository))
    *_, (scope, policy) = policies.items()
    if not policy.enabled:
        yield PAUSED
    if not policy.admits(repository.owner):
        yield f"`{repository.owner}` is not in `allowed_owners`."
    if 0 < policy.max_sessions_per_day <= usage.today(db, scope).sessions:
        yield f"The repository has used its {policy.max_sessions_per_day:,} sessions for today."
    if spent := spent_daily_budget(db, policies):
        yield spent


async def budget_warnings(viewer: Viewer, scope_name: str) -> list[str]:
    """Covers the scope's default model, and the models of the agents stored around it."""
    chain = (await viewer.scope(scope_name, "write")).chain

    def read(db: sa.Connection) -> list[str]:
        stored = records.records_at(db, chain, "agent")
        agents = [AgentDefinition.model_validate(each.spec) for each in stored]
        readiness = Readiness.at(db, viewer.services, chain)
        return readiness.budget_warnings(AgentDefinition(handle="any"), *agents)

    return await viewer.db.read(read)


def stored_agent_problems(db: sa.Connection, services: Services, record_id: str) -> list[str]:
    if (record := records.find(db, "agent", record_id)) is None:
        return []
    agent = AgentDefinition.model_validate(record.spec)
    readiness = Readiness.at(db, services, scopes.chain_of(db, record.scope))
    errors = services.catalog.stored_member(record, readiness.connectors).errors
    return [*(f"It does not start. {each}" for each in errors), *readiness.budget_warnings(agent)]
