"""Chooses an agent's connector, from the stored ones and the one in the environment."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sa
from cachetools import LRUCache
from pydantic import TypeAdapter, ValidationError

from repocrew.agents.definition import AgentDefinition
from repocrew.llm.connector import Connector, Price
from repocrew.settings import Policy, Settings, SettingsError
from repocrew.store.records import Record, records_at
from repocrew.store.vault import Vault
from repocrew.text.redaction import Redactor

ENVIRONMENT = "default"
NO_MODEL = "No model is configured: set OPENAI_BASE_URL or ANTHROPIC_API_KEY, and REPOCREW_MODEL."


@dataclass(frozen=True)
class ConnectorChoice:
    """A connector, and how its endpoint may be reached."""

    connector: Connector
    allow_private: bool
    # The agent's `provider` was not found. This connector may not know the agent's model.
    fell_back: bool = False
    use_proxy: bool = False


def visible_connectors(db: sa.Connection, scopes: Sequence[str], policy: Policy) -> list[Record]:
    """The repository's connectors come first, then the organisation's, then the system's."""
    return connectors_among(records_at(db, scopes, "connector"), policy)


def connectors_among(records: Iterable[Record], policy: Policy) -> list[Record]:
    found = (each for each in records if each.kind == "connector")
    return [each for each in found if policy.allow_repo_connectors or each.level != "repo"]


def may_reach_private(connector: Record, policy: Policy) -> bool:
    return connector.level == "system" or policy.allow_private_networks


def uses_proxy(connector: Record | None, settings: Settings) -> bool:
    """Only the operator's own connectors use the proxy, since it bypasses the address guard.

    Pass None for the connector from the environment.
    """
    return settings.model_proxy and (connector is None or connector.level == "system")


class Connectors:
    def __init__(self, settings: Settings, vault: Vault, redact: Redactor) -> None:
        self._settings = settings
        self._vault = vault
        self._redact = redact
        self._hidden: LRUCache[str, bool] = LRUCache(10_000)
        self.from_environment = environment_connector(settings)

    def open(self, record: Record) -> Connector:
        """Decrypts a stored connector, and adds its secrets to the redactor."""
        secrets = self._vault.open(record.sealed) if record.sealed else {}
        connector = Connector.model_validate(record.spec | secrets)
        for secret in connector.secrets():
            self._hide(record, secret)
        return connector

    def hide(self, records: Iterable[Record]) -> None:
        """Adds stored secrets and connectors' keys to the redactor.

        Another node may have stored them, so this node may not have seen them yet.
        """
        for record in records:
            if not record.sealed or self._hidden.get(record.sealed):
                continue
            self._hidden[record.sealed] = True
            # A value that cannot be decrypted cannot leak. Only a session that needs it fails.
            with suppress(SettingsError):
                if record.kind == "connector":
                    self.open(record)
                else:
                    self._hide(record, self._vault.open(record.sealed)["value"])

    def choose(
        self, agent: AgentDefinition, visible: Sequence[Record], policy: Policy
    ) -> ConnectorChoice | None:
        record, fell_back = self._record_for(agent, visible)
        if record:
            return self.choice_of(record, policy, fell_back)
        if self.from_environment is None:
            return None
        return ConnectorChoice(
            self.from_environment, True, fell_back, uses_proxy(None, self._settings)
        )

    def choice_of(self, record: Record, policy: Policy, fell_back: bool = False) -> ConnectorChoice:
        allow_private = may_reach_private(record, policy)
        return ConnectorChoice(
            self.open(record), allow_private, fell_back, uses_proxy(record, self._settings)
        )

    def provider_problem(self, agent: AgentDefinition, visible: Sequence[Record]) -> str | None:
        _, fell_back = self._record_for(agent, visible)
        return f"There is no connector named `{agent.provider}` here." if fell_back else None

    def model_problem(self, agent: AgentDefinition, visible: Sequence[Record]) -> str | None:
        record, fell_back = self._record_for(agent, visible)
        allowed = record.spec.get("models") if record else None
        if not (record and allowed and agent.model) or fell_back or agent.model_is_hint:
            return None
        known = {name.lower() for name in (*allowed, *record.spec.get("aliases", ()), "inherit")}
        if known & {name.lower() for name in agent.model_candidates}:
            return None
        return f"The connector `{record.name}` allows only these models: {', '.join(allowed)}."

    def _hide(self, record: Record, value: str) -> None:
        """Redacts a repository's secret only within that repository.

        Otherwise its admins could store a common word, and have it redacted everywhere.
        """
        redact = self._redact.within(record.scope) if record.level == "repo" else self._redact
        is_connector = record.kind == "connector"
        kind = "the API key or a header of the connector" if is_connector else "the secret"
        redact.add(value, f"{kind} {record.name}")

    def _record_for(
        self, agent: AgentDefinition, visible: Sequence[Record]
    ) -> tuple[Record | None, bool]:
        """The agent's connector, and whether its `provider` was not found.

        The connector is None if it is the one from the environment.
        """
        wanted = (agent.provider or "").lower()
        named: list[Record | None] = [r for r in visible if wanted in (r.id, r.name.lower())]
        if wanted == ENVIRONMENT and self.from_environment:
            named.append(None)
        if agent.locked:
            # A repository must not redirect a locked agent with a connector of the same name.
            named.sort(key=lambda record: record is not None and record.level == "repo")
        if named:
            return named[0], False
        return next((each for each in visible if each.spec.get("is_default")), None), bool(wanted)


def environment_variables(settings: Settings) -> dict[str, str]:
    """The variable behind each field of the connector from the environment."""
    vendor = "ANTHROPIC" if _is_anthropic(settings) else "OPENAI"
    return {
        "base_url": f"{vendor}_BASE_URL",
        "api_key": f"{vendor}_API_KEY",
        "default_model": "REPOCREW_MODEL",
        "protocol": "REPOCREW_MODEL_PROTOCOL",
        "context_window": "REPOCREW_CONTEXT_WINDOW",
    }


def _is_anthropic(settings: Settings) -> bool:
    has_openai = settings.openai_base_url or settings.openai_api_key
    return not has_openai and bool(settings.anthropic_base_url or settings.anthropic_api_key)


def environment_connector(settings: Settings) -> Connector | None:
    protocol = settings.model_protocol
    if _is_anthropic(settings):
        url = settings.anthropic_base_url or "https://api.anthropic.com"
        key, protocol = settings.anthropic_api_key, protocol or "anthropic"
    elif settings.openai_base_url or settings.openai_api_key:
        url, key = settings.openai_base_url or "https://api.openai.com/v1", settings.openai_api_key
    else:
        return None
    try:
        prices = TypeAdapter(dict[str, Price]).validate_json(settings.prices or "{}")
    except ValidationError:
        raise SettingsError(
            'REPOCREW_PRICES must be JSON such as {"MODEL": {"input": 2.5, "output": 10}}, '
            "in dollars for a million tokens"
        ) from None
    try:
        return Connector(
            name=ENVIRONMENT,
            base_url=url,
            protocol=protocol,
            api_key=key,
            context_window=settings.context_window,
            default_model=settings.model,
            prices=prices,
            is_default=True,
        )
    except ValidationError as error:
        fault = error.errors()[0]
        variable = environment_variables(settings)[str(fault["loc"][0])]
        raise SettingsError(f"{variable}: {fault['msg']}") from None
