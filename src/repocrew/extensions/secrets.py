"""What a session may reach over the network, and which stored secrets it may use there."""

from collections.abc import Iterable

from repocrew.context.session import SessionContext
from repocrew.sandbox import BoundSecret, Egress
from repocrew.store.records import Record, records_at
from repocrew.store.scopes import scopes_of
from repocrew.text.globs import matches_repository
from repocrew.triggers.events import Repository


async def egress_of(ctx: SessionContext) -> Egress | None:
    """Returns None if the session gets no network. The receipt explains a missing secret."""
    secrets = await _bound_secrets(ctx)
    if ctx.restricted or not (ctx.agent.egress or secrets):
        return None
    allow_private = ctx.policy.allow_private_networks
    return Egress(ctx.agent.egress, allow_private=allow_private, secrets=secrets)


async def _bound_secrets(ctx: SessionContext) -> list[BoundSecret]:
    if not ctx.agent.secrets:
        return []
    if reason := _why_withheld(ctx):
        ctx.progress.note(f"The agent's secrets were withheld: {reason}.")
        return []
    return await stored_secrets(ctx, ctx.agent.secrets)


async def stored_secrets(ctx: SessionContext, names: Iterable[str]) -> list[BoundSecret]:
    """Returns the nearest usable secret of each name, without checking who started the session."""
    repository = ctx.session.repository
    stored = await ctx.services.db.read(records_at, scopes_of(repository), "secret")
    usable = [record for record in stored if _is_open_to(repository, record)]
    secrets = []
    for name in dict.fromkeys(names):
        if nearest := next((record for record in usable if record.name == name), None):
            secrets.append(_decrypt(ctx, nearest))
        else:
            ctx.progress.note(
                f"The secret `{name}` is missing: store it for this repository, or list the "
                "repository in the `repositories` of an org or system secret."
            )
    return secrets


def _why_withheld(ctx: SessionContext) -> str | None:
    if ctx.restricted:
        return "an outsider started this session"
    if ctx.session.origin.standing.outsider_item:
        return "an outsider wrote this item"
    if ctx.progress.pull and ctx.progress.pull.from_fork:
        return "this pull request is from a fork"
    return None


def _is_open_to(repository: Repository, record: Record) -> bool:
    """A pattern without an owner counts only in an org, since any owner could use that name."""
    patterns, bare = record.spec.get("repositories") or (), record.level == "org"
    return record.level == "repo" or matches_repository(patterns, repository.full_name, bare=bare)


def _decrypt(ctx: SessionContext, record: Record) -> BoundSecret:
    assert record.sealed
    value = ctx.services.vault.open(record.sealed)["value"]
    ctx.services.redact.add(value, f"the secret {record.name}")
    return BoundSecret(record.name, value, record.spec["hosts"])
