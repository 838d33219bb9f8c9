"""Claude Code's hook protocol: what a hook is told of a call, and what its answer means."""

import json
import posixpath
import re
from dataclasses import dataclass, replace

from repocrew.agents.hooks import HookRule
from repocrew.agents.toolset import covering_tools, dialect_names
from repocrew.sandbox import ProcessResult
from repocrew.tools.tool import Json

MAX_TEXT = 10_000
BLOCKING_EXIT = 2
# These are the shell's: not executable, not found, or killed by a signal.
_SHELL_EXITS = range(126, 160)
# A script goes on without a program such as jq, finds nothing to object to, and exits with 0.
_NO_PROGRAM = re.compile(r"^\S+: (?:line )?\d+: \S+: (?:command )?not found$", re.MULTILINE)
# Interpreters exit with 1 when the script, or something that it imports, is not there.
_NOT_THERE = re.compile(
    r"Cannot find (?:module|package)|Module not found|No module named|\(LoadError\)"
    r"|Could not open input file"
)

_CLAUDES_ARGUMENTS = {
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
class Response:
    # Why the call, the prompt or the stop must not go ahead.
    block: str = ""
    ask: str = ""
    # `continue: false`, with its reason.
    halt: str = ""
    context: str = ""
    # What it printed, if that was not JSON.
    printed: str = ""
    # What went wrong with the hook itself, as a clause; and whether it got to judge at all.
    fault: str = ""
    ran: bool = True


def not_run(reason: str) -> Response:
    return Response(fault=f"could not run: {reason}", ran=False)


def tool_events(rule: HookRule, tool: str, arguments: Json, root: str) -> list[Json]:
    """A call as Claude Code would report it. A rename is two edits, one for each path."""
    covering = covering_tools(tool)
    names = [name for each in covering for name in dialect_names(each)]
    name = next(filter(rule.matches, names), names[0] if names else tool)
    renamed = _CLAUDES_ARGUMENTS.get(tool, {})
    given = arguments | {renamed[key]: value for key, value in arguments.items() if key in renamed}
    if _FILE_TOOLS.isdisjoint(covering) or "path" not in arguments:
        return [{"tool_name": name, "tool_input": given}]
    paths = [arguments[key] for key in ("path", "new_path") if key in arguments]
    inputs = [given | {"file_path": posixpath.normpath(f"{root}/{path}")} for path in paths]
    return [{"tool_name": name, "tool_input": each} for each in inputs]


def of_command(outcome: ProcessResult) -> Response:
    code, complaint = outcome.exit_code, outcome.output.strip()[-MAX_TEXT:]
    if outcome.stopped:
        return not_run(outcome.stopped)
    if code == BLOCKING_EXIT:
        return Response(block=complaint or _of_output(outcome.stdout).block or "No reason given.")
    if code in _SHELL_EXITS or (code and _NOT_THERE.search(complaint)):
        return not_run(f"exit code {code}. {complaint[:500]}")
    failed = Response(fault=f"exited with code {code}. {complaint[-500:]}")
    response = failed if code else _of_output(outcome.stdout)
    if missing := _NO_PROGRAM.search(complaint):
        return replace(response, fault=not_run(missing[0][:500]).fault, ran=False)
    return response


def of_model(text: str) -> Response:
    answer = _object(text[text.find("{") : text.rfind("}") + 1]) or {}
    match answer:
        case {"ok": True}:
            return Response()
        case {"ok": False}:
            return Response(block=_text(answer, "reason") or "No reason given.")
    return not_run("the model did not answer with `ok` and `reason`")


def _of_output(stdout: bytes) -> Response:
    printed = stdout.decode(errors="replace").strip()
    # A script may well log a line before its answer.
    answer = _object(printed) or _object(printed.rpartition("\n")[2])
    if answer is None:
        return Response(printed=printed[:MAX_TEXT])
    if isinstance(specific := answer.get("hookSpecificOutput"), dict):
        answer |= specific
    decisions = {_text(answer, "permissionDecision"), _text(answer, "decision")}
    reason = _text(answer, "permissionDecisionReason", "reason", "stopReason") or "No reason given."
    return Response(
        block=reason if decisions & {"deny", "block"} else "",
        ask=reason if "ask" in decisions else "",
        halt=reason if answer.get("continue") is False else "",
        context=_text(answer, "additionalContext"),
    )


def _object(text: str) -> Json | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _text(answer: Json, *keys: str) -> str:
    return next((str(answer[key])[:MAX_TEXT] for key in keys if answer.get(key)), "")
