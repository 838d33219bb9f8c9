"""Whether each connector's model answers, and calls a tool when it is told to."""

import asyncio
from collections.abc import AsyncIterator
from typing import NamedTuple

import sqlalchemy as sa

from repocrew.catalog.connectors import environment_connector, may_reach_private
from repocrew.catalog.policies import policies_at
from repocrew.cli.maintenance.database import vault_of
from repocrew.cli.maintenance.finding import Finding, fault, note, ok
from repocrew.llm.connector import Connector
from repocrew.llm.errors import ModelError, Refused
from repocrew.llm.models import Models
from repocrew.settings import Policy, Settings
from repocrew.store import records, scopes
from repocrew.store.database import Database
from repocrew.store.scopes import Record

# A local model may have to be loaded first.
PATIENCE_SECONDS = 120
_MESSAGES = [{"role": "user", "content": "Call the tool `report` with the status `ready`."}]
_PARAMETERS = {"type": "object", "properties": {"status": {"type": "string"}}}
_TOOL = {"name": "report", "description": "Reports a status.", "parameters": _PARAMETERS}


class Names(NamedTuple):
    """What the operator calls a connector's settings."""

    url: str
    key: str
    model: str


async def check_environment_connector(settings: Settings) -> AsyncIterator[Finding]:
    if connector := environment_connector(settings):
        names = Names("OPENAI_BASE_URL", "OPENAI_API_KEY", "REPOCREW_MODEL")
        yield await _probe(connector, names, allow_private=True)
    else:
        yield note("Without OPENAI_BASE_URL or OPENAI_API_KEY, agents need a stored connector.")


async def check_stored_connectors(settings: Settings, db: Database) -> AsyncIterator[Finding]:
    if not (sealed := await db.read(records.with_secrets)):
        return
    vault = vault_of(settings)
    secrets = [vault.open(each.sealed or "") for each in sealed]
    yield ok("The stored keys and secrets can be read.")
    for record, hidden in zip(sealed, secrets, strict=True):
        if record.kind == "connector":
            fields = "base_url", "api_key", "default_model"
            names = Names(*(f"`{field}` of the connector {record.id}" for field in fields))
            allow_private = await db.read(_may_reach_private, settings.policy, record)
            connector = Connector.model_validate(record.spec | hidden)
            yield await _probe(connector, names, allow_private=allow_private)


def _may_reach_private(db: sa.Connection, environment: Policy, record: Record) -> bool:
    policies = policies_at(db, environment, scopes.around(db, record.scope))
    return may_reach_private(record, policies[record.scope])


async def _probe(connector: Connector, names: Names, *, allow_private: bool) -> Finding:
    setting, tools = f"{names.model} and {names.url}", [{"type": "function", "function": _TOOL}]
    try:
        async with asyncio.timeout(PATIENCE_SECONDS), Models(backoff_seconds=0.1) as models:
            model = await models.resolve(connector, (), hint=True, allow_private=allow_private)
            setting = names.url
            answer = await models.complete(
                connector, model, _MESSAGES, tools, allow_private=allow_private
            )
    except Refused as refusal:
        unwelcome = refusal.status in (401, 403)
        return fault(refusal, names.key if unwelcome else f"{names.model} and {names.url}")
    except ModelError as error:
        return fault(error, setting)
    except TimeoutError:
        return fault(f"'{connector.name}' gave no answer in {PATIENCE_SECONDS} s", names.url)
    if not any(call.name == "report" and not call.problem for call in answer.calls):
        return fault(f"{model} at '{connector.name}' answers, but called no tool", names.model)
    return ok(f"{model} at '{connector.name}' calls tools.")
