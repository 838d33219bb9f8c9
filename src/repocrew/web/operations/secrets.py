"""Stored secrets. A value is never shown, and is sent only to the secret's hosts."""

from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import Field, SecretStr, field_validator

from repocrew.agents.definition import Hosts, SecretName
from repocrew.agents.fields import CommaSeparated, Globs
from repocrew.store.records import Record
from repocrew.web.operations.errors import Invalid
from repocrew.web.operations.models import RequestModel
from repocrew.web.operations.records import RecordDraft, Records, RecordView, SaveContext


class Secret(RequestModel, frozen=True):
    name: SecretName
    """The variable in which the sandbox sees its placeholder."""
    value: SecretStr | None = Field(default=None, max_length=16_384)
    """An update that adds no host may leave it out."""
    hosts: Annotated[Hosts, CommaSeparated]
    """Where it may be sent."""
    repositories: Globs = ()
    """For an org or system secret, the repositories that may use it."""

    @field_validator("hosts")
    @classmethod
    def _has_a_host(cls, hosts: tuple[str, ...]) -> tuple[str, ...]:
        if not hosts:
            raise ValueError("Name at least one host.")
        return hosts

    @field_validator("value")
    @classmethod
    def _fits_a_header(cls, value: SecretStr | None) -> SecretStr | None:
        if value is None:
            return None
        text = value.get_secret_value().strip()
        if not (text and text.isascii() and text.isprintable()):
            raise ValueError("It must be one line of ASCII text, since it is sent in a header.")
        return SecretStr(text)


class StoredSecrets(Records[RecordView]):
    kind = "secret"

    def _draft(self, spec: dict[str, Any], ctx: SaveContext) -> RecordDraft:
        secret, old = Secret.model_validate(spec), ctx.old
        bare = [each for each in secret.repositories if "/" not in each and each != "**"]
        if bare and ctx.scope.level == "system":
            raise Invalid.at("repositories", "At system scope, write `OWNER/NAME` or `OWNER/*`.")
        if secret.value:
            secret_fields = {"value": secret.value.get_secret_value()}
        elif old and old.sealed and set(secret.hosts) <= set(old.spec["hosts"]):
            secret_fields = ctx.decrypt(old.sealed, "value")
        else:
            raise Invalid.at("value", "A new secret, or one that gains a host, needs its value.")
        return RecordDraft(
            secret.name, secret.model_dump(mode="json", exclude={"value"}), secret_fields
        )

    def _view(self, db: sa.Connection, record: Record, common: dict[str, Any]) -> RecordView:
        return RecordView(**common)
