"""Translates other tools' `hooks`, and warns of each part that works differently here."""

from typing import Any, get_args

from repocrew.agents.files.draft import DefinitionDraft
from repocrew.agents.files.header import Setting
from repocrew.agents.hooks import HookEvent
from repocrew.agents.spelling import as_flag, as_list, fold, one_typo_apart, quoted, suggestion

_EVENTS = {fold(event): event for event in get_args(HookEvent)} | {
    "subagentstop": "Stop",
    "agentstop": "Stop",
    "userpromptsubmitted": "UserPromptSubmit",
}
# Copilot and VS Code give a command for each platform. The sandbox is Linux, with bash.
_LINUX_COMMANDS = ("linux", "bash")
_IGNORED_KEYS = frozenset({"statusmessage", "once", "windows", "osx", "powershell", "comment"})
_LEFT_OUT = object()
# These keys are ignored with a warning that says what happens instead.
_DIFFERENCES = {
    "async": "the session waits for the hook, and its answer counts",
    "asyncrewake": "the session waits for the hook, and its answer counts",
    "model": "the agent's own model is asked",
    "shell": "the command runs in bash",
    "cwd": "the command runs at the repository's root",
}


def translate_hooks(draft: DefinitionDraft, setting: Setting) -> None:
    events = setting.value or {}
    if not isinstance(events, dict):
        return
    kept: dict[str, list[Any]] = {}
    for written, rules in events.items():
        if (event := _EVENTS.get(fold(written))) is None:
            is_error = draft.strict or one_typo_apart(fold(written), "pretooluse")
            hint = suggestion(written, get_args(HookEvent))
            message = f"Hooks for {quoted(written)} never run here.{hint}"
            draft.problems.add(setting, message, written, error=is_error)
        elif rules:
            # Two spellings of one event add up, so that neither loses its guard.
            kept.setdefault(event, []).extend(
                _rule(draft, setting, event, rule) for rule in as_list(rules)
            )
    draft.put("hooks", kept, setting)


def _rule(draft: DefinitionDraft, setting: Setting, event: str, rule: Any) -> Any:
    if not isinstance(rule, dict):
        return rule
    key = next((key for key in rule if fold(key) == "hooks"), None)
    if key is None:  # VS Code lists the hooks right under the event.
        hook = {key: value for key, value in rule.items() if key != "matcher"}
        rule, key = {"matcher": rule.get("matcher"), "hooks": hook}, "hooks"
    hooks = [_hook(draft, setting, event, hook) for hook in as_list(rule[key])]
    return rule | {key: [hook for hook in hooks if hook is not _LEFT_OUT]}


def _hook(draft: DefinitionDraft, setting: Setting, event: str, written: Any) -> Any:
    if not isinstance(written, dict):
        return written
    hook = {key: value for key, value in written.items() if fold(key) not in _IGNORED_KEYS}
    kind = fold(str(hook.get("type")))
    if kind in ("http", "mcptool"):
        # Without its guard an agent would have more power than its author gave it.
        message = (
            f"A hook of type {quoted(hook['type'])} cannot run here. Use a command or a prompt."
        )
        draft.problems.add(setting, message, hook["type"], error=event == "PreToolUse")
        return _LEFT_OUT
    if kind == "agent":
        message = "A hook of type agent runs as a prompt here, without tools."
        draft.problems.warn(setting, message, hook["type"])
        hook["type"] = "prompt"
    if commands := [hook.pop(key) for key in _LINUX_COMMANDS if key in hook]:
        hook["command"] = commands[0]
    if hook.get("if") and not event.endswith("ToolUse"):
        draft.problems.warn(setting, f"A {event} hook with `if` never runs.", "if")
    for key in [key for key in hook if fold(key) in _DIFFERENCES]:
        if (value := hook.pop(key)) not in ("bash", ".") and as_flag(value) is not False:
            message = f"A hook's {quoted(key)} is ignored here: {_DIFFERENCES[fold(key)]}."
            draft.problems.warn(setting, message, key)
    return hook
