"""Translates other tools' header keys into the fields of an agent definition."""

import re
from collections.abc import Callable, Mapping
from copy import copy
from typing import Any, get_args

from repocrew.agents import toolset
from repocrew.agents.files.dialects.gh_aw_events import GhAwEvents
from repocrew.agents.files.dialects.hooks import translate_hooks
from repocrew.agents.files.draft import DefinitionDraft
from repocrew.agents.files.header import Setting
from repocrew.agents.mcp_servers import MAX_SERVERS, servers_by_name
from repocrew.agents.spelling import as_flag, as_list, fold, quoted, split_if_text
from repocrew.agents.toolset import Approval
from repocrew.agents.trigger_options import ANY_LABEL

PERMISSION_MODES: dict[str, Approval] = {
    "default": "commits",
    "manual": "commits",
    "auto": "commits",
    "acceptEdits": "commits",
    "confirm_risky": "commits",
    "plan": "commits",
    "dontAsk": "commits",
    "bypassPermissions": "none",
    "never_confirm": "none",
    "always_confirm": "all_writes",
}
SANDBOX_MODES = ("read-only", "workspace-write", "danger-full-access")
# The scopes of GitHub Actions, which gh-aw's files list.
_OTHER_SCOPES = """actions attestations checks copilot-requests deployments discussions id-token
    issues models packages pages pull-requests repository-projects security-events statuses"""
_PULL_EVENTS = {"pull.opened": "opened", "pull.pushed": "synchronize"}
_EVENTS = ("issue.opened", "label.added", *_PULL_EVENTS)


def _budget(draft: DefinitionDraft, setting: Setting) -> None:
    for key, value in draft.entries(setting, "max_tokens", "max_cost_cents", "max_turns").items():
        draft.put_once(key, value, setting)


def _dollar_budget(draft: DefinitionDraft, setting: Setting) -> None:
    if isinstance(setting.value, str) and re.fullmatch(r"\d{0,7}\.?\d{1,7}", setting.value):
        # Round up to one cent, because 0 would mean no limit.
        draft.put_once("max_cost_cents", max(round(float(setting.value) * 100), 1), setting)
    else:
        draft.problems.error(setting, f"{setting.key}: give a number of dollars.")


def _infer(draft: DefinitionDraft, setting: Setting) -> None:
    if (allowed := as_flag(setting.value)) is None:
        draft.problems.error(setting, f"{setting.key}: give true or false.")
    elif not allowed:
        draft.put("disableModelInvocation", True, setting)


def _disable(draft: DefinitionDraft, setting: Setting) -> None:
    if (is_off := as_flag(setting.value)) is None:
        draft.problems.error(setting, f"{setting.key}: give true or false.")
    elif is_off:
        draft.put("enabled", False, setting)


def _hidden(draft: DefinitionDraft, setting: Setting) -> None:
    if as_flag(setting.value):
        draft.put("user_invocable", False, setting)


def _mode(draft: DefinitionDraft, setting: Setting) -> None:
    if setting.value == "primary":
        draft.put("disableModelInvocation", True, setting)


def _steps(draft: DefinitionDraft, setting: Setting) -> None:
    # People also use this word for a list of instructions, which limits nothing.
    if isinstance(setting.value, str) and re.fullmatch(r"[0-9]{1,9}", setting.value):
        if "max_turns" not in draft.values:
            draft.put("max_turns", setting.value, setting)
    else:
        draft.problems.add(setting, f"{setting.key}: give a whole number.", error=draft.strict)


def _agents(draft: DefinitionDraft, setting: Setting) -> None:
    names = split_if_text(setting.value)
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        draft.problems.add(setting, f"{setting.key}: give a list of names.", error=draft.strict)
    elif "*" not in names:
        draft.put("delegates", names, setting)


def _default_permissions(draft: DefinitionDraft, setting: Setting) -> None:
    if setting.value in (":workspace", ":danger-full-access"):
        return
    _readonly(draft, setting)
    if setting.value != ":read-only":
        message = "A permission profile cannot be enforced, so this agent is read-only."
        draft.problems.warn(setting, message)


def _model(draft: DefinitionDraft, setting: Setting) -> None:
    models = setting.value
    if isinstance(models, dict):
        entries = draft.entries(setting, "provider", "model")
        if entries.get("provider"):
            draft.put_once("provider", entries["provider"], setting)
        models = entries.get("model")
    first, *others = as_list(models) or [None]
    draft.put("model", first or None, setting)
    draft.put("model_fallbacks", others, setting)


def _readonly(draft: DefinitionDraft, setting: Setting) -> None:
    # Overwrite `readonly`, so that no other key can undo this restriction.
    if as_flag(draft.values.get("readonly", False)) is not None:
        draft.put("readonly", True, setting)


def _permission_mode(draft: DefinitionDraft, setting: Setting) -> None:
    if (mode := draft.choice(setting, PERMISSION_MODES)) is None:
        return
    if mode == "plan":
        _readonly(draft, setting)
    if mode == "dontAsk":
        draft.put("dont_ask", True, setting)
    approval = PERMISSION_MODES[mode]
    if own := draft.origins.get("approval"):
        stated: Any = draft.choice(own, get_args(Approval)) or approval
        approval = toolset.stricter(approval, stated)
    if approval == "none":
        message = f"`{setting.key}: {mode}` means `approval: none`: nothing waits for a person."
        draft.problems.warn(setting, message)
    draft.put("approval", approval, setting)


def _sandbox_mode(draft: DefinitionDraft, setting: Setting) -> None:
    if draft.choice(setting, SANDBOX_MODES) == "read-only":
        _readonly(draft, setting)


def _target(draft: DefinitionDraft, setting: Setting) -> None:
    draft.put("target", setting.value, setting)
    if fold(str(setting.value)) == "vscode":
        draft.put("enabled", False, setting)
        draft.problems.warn(setting, "With `target: vscode` it is listed, and not started here.")


def _on(draft: DefinitionDraft, setting: Setting) -> None:
    """Translate dotted names and gh-aw's events into triggers. Our own names stay as they are."""
    draft.may_change_branches = False
    triggers: list[Any] = []
    actions = []
    gh_aw = GhAwEvents(draft, setting)
    for entry in as_list(split_if_text(setting.value)):
        if (event := gh_aw.read(entry)) is None:
            continue
        name = event.lower() if isinstance(event, str) else ""
        if name in _PULL_EVENTS:
            actions.append(_PULL_EVENTS[name])
        elif name == "label.added":
            triggers.append({"labels": [_required_label(draft) or ANY_LABEL]})
        elif name == "issue.opened":
            triggers.append("issue_opened")
        elif "." in name:
            message = f"Unknown event {quoted(event)}. Use {', '.join(_EVENTS)}."
            draft.problems.error(setting, message, event)
        else:
            triggers.append(event)
    triggers += [{"pull_request": actions}] if actions else []
    triggers += [gh_aw.triggers] if gh_aw.triggers else []
    triggers += as_list(split_if_text(draft.values.get("triggers") or []))
    draft.put("triggers", triggers, setting)


def _required_label(draft: DefinitionDraft) -> Any:
    access = draft.values.get("trigger")
    entries = access.items() if isinstance(access, dict) else ()
    return next((value for key, value in entries if fold(key) == "label"), None)


def _permissions(draft: DefinitionDraft, setting: Setting) -> None:
    if setting.value in ("read-all", "write-all"):
        draft.may_change_branches = setting.value == "write-all"
        return
    scopes = draft.entries(setting, "contents", *_OTHER_SCOPES.split())
    if others := [name for name, level in scopes.items() if name != "contents" and level != "read"]:
        message = f"permissions.{others[0]} has no effect: `tools` says what an agent may do."
        draft.problems.warn(setting, message, others[0])
    level = str(scopes.get("contents", "read")).lower()
    if level not in ("read", "write"):
        draft.problems.error(setting, "permissions.contents: use read or write.", "contents")
    draft.may_change_branches = level == "write"


def _servers(draft: DefinitionDraft, setting: Setting) -> None:
    written = split_if_text(setting.value)
    if isinstance(written, list):
        # Claude Code can name a server that is set up on the user's own machine.
        for name in (entry for entry in written if isinstance(entry, str)):
            message = f"The server {quoted(name)} is only named, so it is left out."
            draft.problems.add(setting, message, name, error=draft.strict)
        written = [entry for entry in written if not isinstance(entry, str)]
    del draft.values["mcpServers"]
    try:
        servers = servers_by_name(written)
    except ValueError as error:
        draft.problems.error(setting, str(error))
        return
    if isinstance(servers, dict) and len(servers) > MAX_SERVERS:
        draft.problems.error(setting, f"An agent may have {MAX_SERVERS} MCP servers.")
    else:
        draft.put("mcpServers", copy(servers), setting)


def _description(draft: DefinitionDraft, setting: Setting) -> None:
    if isinstance(setting.value, str):
        spans = re.findall(r"<example>((?:(?!<example>).)*?)</example>", setting.value, re.DOTALL)
        draft.put("description", setting.value.strip(), setting)
        draft.put("when_to_use_examples", [span.strip() for span in spans], setting)


# These apply in order, so `permissions` overrides what `on` has set.
TRANSLATIONS: Mapping[str, Callable[[DefinitionDraft, Setting], None]] = {
    "budget": _budget,
    "max_budget_per_run": _dollar_budget,
    "steps": _steps,
    "infer": _infer,
    "mode": _mode,
    "hidden": _hidden,
    "disable": _disable,
    "agents": _agents,
    "default_permissions": _default_permissions,
    "model": _model,
    "permissionMode": _permission_mode,
    "sandbox_mode": _sandbox_mode,
    "target": _target,
    "on": _on,
    "permissions": _permissions,
    "hooks": translate_hooks,
    "mcpServers": _servers,
    "description": _description,
}
