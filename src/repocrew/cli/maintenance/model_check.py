"""Whether each connector's model answers, and calls a tool when it is told to."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import NamedTuple

import sqlalchemy as sa

from repocrew.catalog.connectors import environment_connector, may_reach_private
from repocrew.catalog.policies import policies_at
from repocrew.cli.maintenance.database import has_schema, opened, vault_of
from repocrew.cli.maintenance.diagnostic import Diagnostic, fault, ok
from repocrew.llm.connector import Connector
from repocrew.llm.errors import ModelError, ModelRefused
from repocrew.llm.models import Models
from repocrew.settings import Settings, SettingsError
from repocrew.store import records, scopes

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


class Subject(NamedTuple):
    connector: Connector
    names: Names
    allow_private: bool


async def check_models(settings: Settings) -> AsyncIterator[Diagnostic]:
    subjects = []
    if connector := environment_connector(settings):
        names = Names("OPENAI_BASE_URL", "OPENAI_API_KEY", "REPOCREW_MODEL")
        subjects.append(Subject(connector, names, allow_private=True))
    # The check of the database says why its connectors cannot be read.
    with suppress(SettingsError), opened(settings) as db:
        if await has_schema(db):
            subjects += await db.read(_stored, settings)
    if not subjects:
        yield fault("No model is configured", "OPENAI_BASE_URL and REPOCREW_MODEL")
    for finding in await asyncio.gather(*(_probe(*each) for each in subjects)):
        yield finding


def _stored(db: sa.Connection, settings: Settings) -> list[Subject]:
    subjects, vault = [], vault_of(settings)
    for record in records.with_secrets(db):
        if record.kind == "connector":
            connector = Connector.model_validate(record.spec | vault.open(record.sealed or ""))
            fields = "base_url", "api_key", "default_model"
            names = Names(*(f"`{field}` of the connector {record.id}" for field in fields))
            policy = policies_at(db, settings.policy, scopes.around(db, record.scope))[record.scope]
            subjects.append(Subject(connector, names, may_reach_private(record, policy)))
    return subjects


async def _probe(connector: Connector, names: Names, allow_private: bool) -> Diagnostic:
    setting, tools = f"{names.model} and {names.url}", [{"type": "function", "function": _TOOL}]
    try:
        async with asyncio.timeout(PATIENCE_SECONDS), Models(backoff_seconds=0.1) as models:
            model = await models.resolve(connector, (), hint=True, allow_private=allow_private)
            setting = names.url
            answer = await models.complete(
                connector, model, _MESSAGES, tools, allow_private=allow_private
            )
    except ModelRefused as refusal:
        unwelcome = refusal.status in (401, 403)
        return fault(refusal, names.key if unwelcome else f"{names.model} and {names.url}")
    except ModelError as error:
        return fault(error, setting)
    except TimeoutError:
        return fault(f"'{connector.name}' gave no answer in {PATIENCE_SECONDS} s", names.url)
    if not any(call.name == "report" and not call.problem for call in answer.calls):
        return fault(f"{model} at '{connector.name}' answers, but called no tool", names.model)
    return ok(f"{model} at '{connector.name}' calls tools.")
