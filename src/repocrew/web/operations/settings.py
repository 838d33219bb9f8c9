"""Settings by scope, and the emergency stop."""

from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from pydantic import model_validator

from repocrew.catalog.policies import policy_at
from repocrew.sessions.budget import PAUSED
from repocrew.settings import Policy
from repocrew.store import scopes, sessions
from repocrew.store.scopes import SYSTEM
from repocrew.text.globs import expand_braces
from repocrew.web.operations.errors import FieldError, Invalid, validating
from repocrew.web.operations.models import RequestModel, View
from repocrew.web.operations.viewer import Scope, Viewer

# A lower scope's entries are added to those above it.
_ADDITIVE = {"banned_users", "protected_paths", "install_secrets"}
# These decide which agents a repository has, and so which schedules.
_CHOOSE_AGENTS = ("allow_file_agents", "allow_repo_agents", "allowed_owners")


class SettingsQuery(RequestModel, frozen=True):
    scope: str = SYSTEM


class SettingsChange(SettingsQuery, frozen=True):
    spec: dict[str, Any]
    """Values by name. Null removes the scope's own value."""

    @model_validator(mode="before")
    @classmethod
    def _accept_values_outside_spec(cls, written: dict[str, Any]) -> dict[str, Any]:
        beside = {name: value for name, value in written.items() if name in Policy.model_fields}
        if "spec" in written or not beside:
            return written
        return {name: written[name] for name in written.keys() - beside.keys()} | {"spec": beside}


class SettingsView(View, frozen=True):
    scope: str
    spec: dict[str, Any]
    """The values set at this very scope."""
    effective: Policy
    """The values in force here."""


async def read(viewer: Viewer, query: SettingsQuery) -> SettingsView:
    scope = await viewer.scope(query.scope, "write")
    return await viewer.db.read(_view, viewer.services.catalog.environment, scope)


async def change(viewer: Viewer, request: SettingsChange, *, replace: bool = False) -> SettingsView:
    """`replace` drops the values that are not given, except a pause: none ends by accident."""

    def changes(current: SettingsView) -> dict[str, Any]:
        dropped = current.spec.keys() - {"enabled"} if replace else ()
        return dict.fromkeys(dropped) | request.spec

    return await edit(viewer, request.scope, changes)


async def edit(
    viewer: Viewer, scope_name: str, changes: Callable[[SettingsView], dict[str, Any]]
) -> SettingsView:
    """`changes` gives the values to set, under the scope's lock. None removes a value."""
    scope = await viewer.scope(scope_name, "admin", fresh=True)
    environment = viewer.services.catalog.environment

    def store(db: sa.Connection) -> SettingsView:
        scopes.lock(db, scope.key)
        current = _view(db, environment, scope)
        spec = changes(current)
        given = _validated(spec)
        changed = {name: value for name, value in given.items() if current.spec.get(name) != value}
        _refuse_loosening(db, environment, scope, changed)
        kept = {name: value for name, value in current.spec.items() if name not in spec}
        scopes.set_settings(db, scope.key, kept | given)
        if given.get("enabled") is False:
            _cancel_sessions(db, viewer, scope)
        view = _view(db, environment, scope)
        if any(getattr(view.effective, n) != getattr(current.effective, n) for n in _CHOOSE_AGENTS):
            viewer.queues.read_schedules(db, scope.key)
        return view

    return await viewer.db.write(store)


def _cancel_sessions(db: sa.Connection, viewer: Viewer, scope: Scope) -> None:
    reason = f"{PAUSED} It was paused by {viewer.login}."
    # Queued sessions go first, or each would start in the slot of a running one.
    for state in ("queued", "running"):
        for session_id in sessions.ids_in(db, scope.key, state):
            viewer.lifecycle.cancel(db, session_id, reason)


def _validated(spec: dict[str, Any]) -> dict[str, Any]:
    """Returns the values to set, in the form in which they are stored."""
    # An unknown name is kept even if its value is None, so that it is refused.
    given = {n: v for n, v in spec.items() if v is not None or n not in Policy.model_fields}
    with validating():
        return Policy.model_validate(given).model_dump(mode="json", include=set(given))


def _refuse_loosening(
    db: sa.Connection, environment: Policy, scope: Scope, changed: dict[str, Any]
) -> None:
    if scope.key == SYSTEM:
        if changed.get("enabled") and not environment.enabled:
            raise Invalid.at("enabled", "REPOCREW_ENABLED is false in the server's environment.")
        return
    if scope.level == "repo" and "github_writes_per_minute" in changed:
        raise Invalid.at("github_writes_per_minute", "It is per installation: use org scope.")
    patterns = [line for each in changed.get("protected_paths", ()) for line in expand_braces(each)]
    if any(line.lstrip().startswith("!") for line in patterns):
        raise Invalid.at("protected_paths", "This scope may only add paths, and `!` exempts one.")
    above = policy_at(db, environment, scope.chain[:-1])
    inherited = above.model_dump(mode="json")
    result = above.tightened(changed).model_dump(mode="json")
    field_errors = [
        FieldError(field=name, message=f"This scope may only tighten it, from {inherited[name]}.")
        for name, value in changed.items()
        if name not in _ADDITIVE and result[name] != value
    ]
    if field_errors:
        raise Invalid(*field_errors)


def _view(db: sa.Connection, environment: Policy, scope: Scope) -> SettingsView:
    return SettingsView(
        scope=scope.name,
        spec=scopes.settings_at(db, [scope.key]).get(scope.key, {}),
        effective=policy_at(db, environment, scope.chain),
    )
