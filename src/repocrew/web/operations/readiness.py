"""Finds what would stop an agent from starting, and cost budgets that cannot be enforced."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import sqlalchemy as sa

from repocrew.agents.definition import AgentDefinition
from repocrew.catalog.connectors import visible_connectors
from repocrew.catalog.policies import policies_at, policy_at
from repocrew.llm.errors import ModelError
from repocrew.llm.model_choice import fallback_chain
from repocrew.llm.prices import has_price
from repocrew.services import Services
from repocrew.sessions.budget import PAUSED, spent_daily_budget
from repocrew.settings import Policy, SettingsError
from repocrew.store import records, scopes, usage
from repocrew.store.records import Record
from repocrew.text.plural import plural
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
        """Yields the reasons why the agent cannot work here, apart from its definition's errors."""
        if agent.trigger and agent.trigger.on == "off":
            yield "Nobody may start it: its `trigger` is off."
        if agent.entry_point:
            if not self.policy.allow_commands:
                yield "A Python agent needs the sandbox: `allow_commands` is off."
            elif reason := self.services.sandbox.unavailable:
                yield f"A Python agent needs the sandbox: {reason}."
            return  # A Python agent need not call a model.
        try:
            if self.services.connectors.choose(agent, self.connectors, self.policy) is None:
                yield NO_MODEL
        except SettingsError as error:
            yield f"Its connector's key cannot be read: {error}."

    async def budget_warnings(self, *agents: AgentDefinition) -> list[str]:
        models = {model for each in agents for model in await self._unpriced_models(each)}
        return [
            f"No price is known for {model}, so the cost budget does not limit it, unless the "
            "endpoint reports each call's cost. Add a price to its connector."
            for model in sorted(models)
        ]

    async def _unpriced_models(self, agent: AgentDefinition) -> list[str]:
        """Returns the agent's models that have no price, if a cost budget applies to it."""
        policy = self.policy
        if not (agent.max_cost_cents or policy.max_cost_cents or policy.cost_cents_per_day):
            return []
        try:
            if not (choice := self.services.connectors.choose(agent, self.connectors, policy)):
                return []
            is_hint = agent.model_is_hint or choice.fell_back
            models = await fallback_chain(
                choice.connector, agent.model_candidates, is_hint, _no_models
            )
        except ModelError as error:
            return ["the endpoint's default model"] if "default_model" in error.fields else []
        except SettingsError:
            return []
        return [f"`{each}`" for each in models if not has_price(choice.connector, each)]


async def _no_models() -> list[str]:
    """Stands in for the endpoint's list of models, since a page must not wait for that."""
    return []


def repository_obstacles(
    db: sa.Connection, environment: Policy, repository: Repository
) -> Iterator[str]:
    """Yields the reasons why no agent at all can work in the repository now."""
    policies = policies_at(db, environment, scopes.scopes_of(repository))
    *_, (scope, policy) = policies.items()
    if not policy.enabled:
        yield PAUSED
    if not policy.admits(repository.owner):
        yield f"`{repository.owner}` is not in `allowed_owners`."
    if 0 < policy.max_sessions_per_day <= usage.today(db, scope).sessions:
        allowed = plural(policy.max_sessions_per_day, "session")
        yield f"The repository has used its {allowed} for today."
    if spent := spent_daily_budget(db, policies):
        yield spent


async def budget_warnings(viewer: Viewer, scope_name: str) -> list[str]:
    """Covers the scope's default model, and the models of the stored agents that apply there."""
    chain = (await viewer.scope(scope_name, "write")).chain
    stored = await viewer.db.read(records.records_at, chain, "agent")
    agents = [AgentDefinition.model_validate(each.spec) for each in stored]
    readiness = await viewer.db.read(Readiness.at, viewer.services, chain)
    return await readiness.budget_warnings(AgentDefinition(handle="any"), *agents)


async def stored_agent_problems(services: Services, record_id: str) -> list[str]:
    if (record := await services.db.read(records.find, "agent", record_id)) is None:
        return []
    chain = await services.db.read(scopes.chain_of, record.scope)
    readiness = await services.db.read(Readiness.at, services, chain)
    errors = services.catalog.stored_member(record, readiness.connectors).errors
    warnings = await readiness.budget_warnings(AgentDefinition.model_validate(record.spec))
    return [*(f"It does not start. {each}" for each in errors), *warnings]
