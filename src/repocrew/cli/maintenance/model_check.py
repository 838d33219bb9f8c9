"""Tests each connector, and names the setting to fix as the operator knows it."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import suppress

import sqlalchemy as sa

from repocrew.catalog.connectors import (
    ConnectorChoice,
    Connectors,
    environment_connector,
    environment_variables,
    uses_proxy,
)
from repocrew.catalog.policies import policy_at
from repocrew.cli.maintenance.database import has_schema, open_database, vault_of
from repocrew.cli.maintenance.diagnostic import Diagnostic, fault, ok
from repocrew.llm.probe import probe
from repocrew.settings import Settings, SettingsError
from repocrew.store import records, scopes
from repocrew.text.redaction import Redactor


async def check_models(settings: Settings) -> AsyncIterator[Diagnostic]:
    tests = []
    if connector := environment_connector(settings):
        use_proxy = uses_proxy(None, settings)
        choice = ConnectorChoice(connector, allow_private=True, use_proxy=use_proxy)
        tests.append(_test(choice, lambda field: environment_variables(settings)[field]))
    # The check of the database says why its connectors cannot be read.
    with suppress(SettingsError), open_database(settings) as db:
        if await has_schema(db):
            for record_id, choice in (await db.read(_stored_connectors, settings)).items():
                tests.append(_test(choice, f"`{{}}` of the connector {record_id}".format))
    if not tests:
        yield fault("No model is configured", "OPENAI_BASE_URL and REPOCREW_MODEL")
    for diagnostic in await asyncio.gather(*tests):
        yield diagnostic


def _stored_connectors(db: sa.Connection, settings: Settings) -> dict[str, ConnectorChoice]:
    found, connectors = {}, Connectors(settings, vault_of(settings), Redactor())
    for record in records.with_secrets(db):
        if record.kind == "connector":
            policy = policy_at(db, settings.policy, scopes.chain_of(db, record.scope))
            found[record.id] = connectors.choice_of(record, policy)
    return found


async def _test(choice: ConnectorChoice, name_of: Callable[[str], str]) -> Diagnostic:
    """`name_of` gives the name by which the operator knows one of the connector's fields."""
    result = await probe(
        choice.connector, allow_private=choice.allow_private, use_proxy=choice.use_proxy
    )
    if result.ok:
        return ok(result.message)
    return fault(result.message, " and ".join(map(name_of, result.fields)))
