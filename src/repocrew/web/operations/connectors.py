"""Stored connectors. Their keys and headers can be written, but never read back."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import sqlalchemy as sa
from yarl import URL

from repocrew.catalog.policies import policy_at
from repocrew.llm.connector import Connector
from repocrew.llm.probe import ProbeResult, probe
from repocrew.network import is_public
from repocrew.settings import SettingsError
from repocrew.store import records
from repocrew.store.records import Record
from repocrew.web.operations.connector_users import users_of
from repocrew.web.operations.errors import Forbidden, Invalid
from repocrew.web.operations.records import RecordDraft, Records, RecordView, SaveContext

SECRET_FIELDS = {"api_key", "headers"}
_KEY_PARAMETERS = {"key", "api_key", "api-key", "apikey", "token", "access_token"}


class ConnectorView(RecordView, frozen=True):
    has_api_key: bool
    header_names: list[str]


class StoredConnectors(Records[ConnectorView]):
    kind = "connector"

    async def removal_warning(self, record_id: str) -> str:
        """Names the agents that would lose the connector if it were renamed or deleted."""
        record, _ = await self._authorized(record_id)
        return (await users_of(self._viewer, record)).warning

    async def test(self, record_id: str) -> ProbeResult:
        """Tests the connector as it is stored, in the same way as `repocrew doctor`."""
        record, scope = await self._authorized(record_id)
        services = self._viewer.services
        policy = await self._db.read(policy_at, services.catalog.environment, scope.chain)
        choice = services.connectors.choice_of(record, policy)
        result = await probe(
            choice.connector, allow_private=choice.allow_private, use_proxy=choice.use_proxy
        )
        # An endpoint's error may quote the key.
        return replace(result, message=services.redact.within(scope.key)(result.message))

    def _draft(self, spec: dict[str, Any], ctx: SaveContext) -> RecordDraft:
        if ctx.scope.level == "repo" and not ctx.policy.allow_repo_connectors:
            raise Forbidden("allow_repo_connectors is off here.")
        connector = Connector.model_validate(spec)
        _check_address(URL(connector.base_url), ctx)
        if connector.is_default:
            _clear_other_defaults(ctx)
        secret_fields = {
            "api_key": connector.api_key and connector.api_key.get_secret_value(),
            "headers": {name: v.get_secret_value() for name, v in connector.headers.items()},
        }
        public = connector.model_dump(mode="json", exclude=SECRET_FIELDS)
        return RecordDraft(connector.name, public, secret_fields | _kept_secrets(connector, ctx))

    def _view(self, db: sa.Connection, record: Record, common: dict[str, Any]) -> ConnectorView:
        secret_fields = {}
        # A connector whose key is lost must stay listed, so that it can be given a new one.
        with suppress(SettingsError):
            secret_fields = self._viewer.services.vault.open(record.sealed or "")
        return ConnectorView(
            **common,
            has_api_key=bool(secret_fields.get("api_key")),
            header_names=list(secret_fields.get("headers", ())),
        )


def is_same_host(first: str, second: str) -> bool:
    """Compares the scheme and the port too."""
    try:
        return URL(first).origin() == URL(second).origin()
    except ValueError:
        return False


def _kept_secrets(connector: Connector, ctx: SaveContext) -> dict[str, Any]:
    """An update keeps the key and headers that it leaves out, unless the host changes."""
    old, omitted = ctx.old, SECRET_FIELDS - connector.model_fields_set
    if not (old and old.sealed and omitted):
        return {}
    if not is_same_host(old.spec["base_url"], connector.base_url):
        return {}
    secret_fields = ctx.decrypt(old.sealed, min(omitted))
    return {name: secret_fields[name] for name in omitted if name in secret_fields}


def _check_address(url: URL, ctx: SaveContext) -> None:
    if _KEY_PARAMETERS & {name.lower() for name in url.query}:
        raise Invalid.at("base_url", "It is stored in clear, so give the key as `api_key`.")
    guarded = ctx.scope.level != "system" and not ctx.policy.allow_private_networks
    if guarded and _is_private_host(url.host or ""):
        raise Invalid.at("base_url", "It is a private address, and allow_private_networks is off.")


def _is_private_host(host: str) -> bool:
    """Only gives an early refusal. Each connection also checks the address that it dials."""
    try:
        return not is_public(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"


def _clear_other_defaults(ctx: SaveContext) -> None:
    for other in records.records_at(ctx.db, [ctx.scope.key], "connector"):
        if other.spec.get("is_default"):
            spec = other.spec | {"is_default": False}
            records.replace(ctx.db, other.model_copy(update={"spec": spec}))
