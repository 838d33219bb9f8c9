"""Tests each connector, and names the setting to fix as the operator knows it."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import NamedTuple

import sqlalchemy as sa

from repocrew.catalog.connectors import (
    ConnectorChoice,
    Connectors,
    environment_connector,
    environment_variables,
    uses_proxy,
)
from repocrew.catalog.policies import policy_at
from repocrew.cli.maintenance.database import has_schema, opened, vault_of
from repocrew.cli.maintenance.diagnostic import Diagnostic, fault, ok
from repocrew.llm.probe import probe
from repocrew.settings import Settings, SettingsError
from repocrew.store import records, scopes
from repocrew.text.redaction import Redactor


class Subject(NamedTuple):
    choice: ConnectorChoice
    # What the operator calls one of the connector's fields.
    name_of: Callable[[str], str]


async def check_models(settings: Settings) -> AsyncIterator[Diagnostic]:
    subjects = []
    if connector := environment_connector(settings):
        choice = ConnectorChoice(
            connector, allow_private=True, use_proxy=uses_proxy(None, settings)
        )
        subjects.append(Subject(choice, environment_variables(settings).__getitem__))
    # The check of the database says why its connectors cannot be read.
    with suppress(SettingsError), opened(settings) as db:
        if await has_schema(db):
            subjects += await db.read(_stored, settings)
    if not subjects:
        yield fault("No model is configured", "OPENAI_BASE_URL and REPOCREW_MODEL")
    for diagnostic in await asyncio.gather(*(_diagnose(*each) for each in subjects)):
        yield diagnostic


def _stored(db: sa.Connection, settings: Settings) -> list[Subject]:
    subjects, connectors = [], Connectors(settings, vault_of(settings), Redactor())
    for record in records.with_secrets(db):
        if record.kind == "connector":
            policy = policy_at(db, settings.policy, scopes.chain_of(db, record.scope))
            name_of = f"`{{}}` of the connector {record.id}".format
            subjects.append(Subject(connectors.choice_of(record, policy), name_of))
    return subjects


async def _diagnose(choice: ConnectorChoice, name_of: Callable[[str], str]) -> Diagnostic:
    result = await probe(
        choice.connector, allow_private=choice.allow_private, use_proxy=choice.use_proxy
    )
    if result.ok:
        return ok(result.message)
    return fault(result.message, " and ".join(map(name_of, result.fields)))
