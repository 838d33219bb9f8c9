"""Claude Code's hook protocol: what a hook is told of a call, and what its answer means."""

import json
import posixpath
import re
from contextlib import suppress
from dataclasses import dataclass, replace

from repocrew.agents.definition import AgentDefinition
from repocrew.agents.hooks import HookRule
from repocrew.agents.toolset import covering_tools, dialect_names, is_mcp
from repocrew.sandbox import WORK, ProcessResult
from repocrew.tools.tool import Json

MAX_TEXT = 10_000
BLOCKING_EXIT = 2
NO_REASON = "No reason given."
_MAX_OBJECTS = 100
_ANSWER_KEYS = {
    *("hookSpecificOutput", "permissionDecision", "decision", "continue"),
    *("additionalContext", "systemMessage"),
}
# The shell uses these codes for: not executable, not found, or killed by a signal.
_SHELL_EXITS = range(126, 160)
# A script that lacks a program such as jq often carries on, and exits with 0.
_MISSING_PROGRAM = re.compile(r"^\S+: (?:line )?\d+: \S+: (?:command )?not found$", re.MULTILINE)
# Interpreters exit with 1 when the script, or something that it imports, is not there.
_MISSING_SCRIPT = re.compile(
    r"Cannot find (?:module|package)|Module not found|No module named|\(LoadError\)"
    r"|Could not open input file"
)

_CLAUDE_ARGUMENT_NAMES = {
    "read_file": {"start_line": "offset"},
    "list_files": {"path": "pattern"},
    "find_definition": {"name": "pattern"},
    "find_references": {"name": "pattern"},
    "edit_file": {"old": "old_string", "new": "new_string"},
    "delegate": {"agent": "subagent_type", "task": "prompt"},
    "load_skill": {"name": "skill"},
}
_FILE_TOOLS = {"read_file", "write_file", "edit_file", "delete_file", "rename_file"}


@dataclass(frozen=True)
class HookResponse:
    # Why the call, the prompt or the stop must not go ahead.
    block: str = ""
    # Why a person must approve the call.
    ask: str = ""
    # `continue: false`, with its reason.
    halt: str = ""
    # `additionalContext`, which is for the model.
    context: str = ""
    # `systemMessage`, which is for people and not for the model.
    notice: str = ""
    updated_input: Json | None = None
    # What the hook printed, if that was not JSON.
    printed: str = ""
    # A clause that says how the hook failed.
    fault: str = ""
    # False if the hook failed before it could reach a decision.
    ran: bool = True


def not_run(reason: str) -> HookResponse:
    return HookResponse(fault=f"could not run: {reason}", ran=False)


def tool_events(rule: HookRule, tool: str, arguments: Json, root: str) -> list[Json]:
    """A call as Claude Code would report it. A rename is two edits, one for each path."""
    covering = covering_tools(tool)
    names = [name for each in covering for name in dialect_names(each)]
    name = next(filter(rule.matches, names), names[0] if names else tool)
    renamed = _CLAUDE_ARGUMENT_NAMES.get(tool, {})
    given = arguments | {renamed[key]: value for key, value in arguments.items() if key in renamed}
    if _FILE_TOOLS.isdisjoint(covering) or "path" not in arguments:
        return [{"tool_name": name, "tool_input": given}]
    paths = [arguments[key] for key in ("path", "new_path") if key in arguments]
    inputs = [given | {"file_path": posixpath.normpath(f"{root}/{path}")} for path in paths]
    return [{"tool_name": name, "tool_input": each} for each in inputs]


def updated_arguments(tool: str, arguments: Json, sent: Json, updated: Json) -> Json:
    """The call's arguments, with what a hook's `updatedInput` changed in the input `sent`."""
    if is_mcp(tool):
        return updated
    ours = {theirs: name for name, theirs in _CLAUDE_ARGUMENT_NAMES.get(tool, {}).items()}
    changes = {ours.get(key, key): new for key, new in updated.items() if sent.get(key) != new}
    if "file_path" in changes:
        is_source = sent.get("file_path") == posixpath.normpath(f"{WORK}/{arguments.get('path')}")
        path = str(changes["file_path"]).removeprefix(f"{WORK}/")
        changes["path" if is_source else "new_path"] = path
    # Claude Code's tools have arguments that ours lack, such as `description`.
    return arguments | {name: new for name, new in changes.items() if name in arguments}


def permission_mode(agent: AgentDefinition) -> str:
    if agent.readonly:
        return "plan"
    if agent.dont_ask:
        return "dontAsk"
    return "bypassPermissions" if agent.approval == "none" else "default"


def parse_command_result(outcome: ProcessResult) -> HookResponse:
    """As in Claude Code, the JSON on stdout counts whatever the exit code is."""
    code, stderr = outcome.exit_code, outcome.output.strip()[-MAX_TEXT:]
    if outcome.stopped:
        return not_run(outcome.stopped)
    printed = outcome.stdout.decode("utf-8-sig", errors="replace").strip()
    answer = _answer_in(printed)
    response = _parse_answer(answer or {})
    if code == BLOCKING_EXIT:
        stated = "" if response.block == NO_REASON else response.block
        return replace(response, block=stated or stderr or NO_REASON)
    if code in _SHELL_EXITS or (code and _MISSING_SCRIPT.search(stderr)):
        return replace(not_run(f"exit code {code}. {stderr[:500]}"), block=response.block)
    if missing := _MISSING_PROGRAM.search(stderr):
        return replace(response, fault=not_run(missing[0][:500]).fault, ran=False)
    if answer is not None:
        return response
    if code:
        return HookResponse(fault=f"exited with code {code}. {stderr[-500:]}")
    return HookResponse(printed=printed[:MAX_TEXT])


def parse_model_answer(text: str) -> HookResponse:
    answer = _object(text[text.find("{") : text.rfind("}") + 1]) or {}
    match answer:
        case {"ok": True}:
            return HookResponse()
        case {"ok": False}:
            return HookResponse(block=_text(answer, "reason") or NO_REASON)
    return not_run("the model did not answer with `ok` and `reason`")


def _answer_in(printed: str) -> Json | None:
    """The JSON that a hook printed. A script may well log lines before or after it."""
    if (whole := _object(printed)) is not None:
        return whole
    objects = []
    for opening in list(re.finditer(r"^\{", printed, re.MULTILINE))[-_MAX_OBJECTS:]:
        with suppress(ValueError, RecursionError):
            objects.append(json.JSONDecoder().raw_decode(printed, opening.start())[0])
    answers = [each for each in objects if not _ANSWER_KEYS.isdisjoint(each)]
    # Of several answers, one that blocks must not be lost.
    return max(reversed(answers), key=lambda each: bool(_parse_answer(each).block), default=None)


def _parse_answer(answer: Json) -> HookResponse:
    specific = answer.get("hookSpecificOutput")
    levels = [answer, specific] if isinstance(specific, dict) else [answer]
    keys = ("permissionDecision", "decision")
    decisions = {_text(level, key).strip().lower() for level in levels for key in keys}
    answer = answer | levels[-1]
    reason = _text(answer, "permissionDecisionReason", "reason", "stopReason") or NO_REASON
    updated = answer.get("updatedInput")
    return HookResponse(
        block=reason if decisions & {"deny", "block"} else "",
        ask=reason if decisions & {"ask", "defer"} else "",
        halt=(_text(answer, "stopReason") or reason) if answer.get("continue") is False else "",
        context=_text(answer, "additionalContext"),
        notice=_text(answer, "systemMessage"),
        updated_input=updated if isinstance(updated, dict) else None,
    )


def _object(text: str) -> Json | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _text(answer: Json, *keys: str) -> str:
    return next((str(answer[key])[:MAX_TEXT] for key in keys if answer.get(key)), "")
