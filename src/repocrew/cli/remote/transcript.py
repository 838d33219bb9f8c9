"""Formats a session and its steps as lines of text."""

from repocrew.cli.remote.client import Json
from repocrew.cli.remote.common import pairs, plain, short_time
from repocrew.cli.terminal import quoted_lines
from repocrew.text.money import dollars

RESULT_LINES = 10
ARGUMENT_CHARACTERS = 200


def place(session: Json) -> str:
    return str(session["repository"]) + (f"#{session['number']}" if session["number"] else "")


def status(session: Json) -> str:
    name = str(session["conclusion"] or session["state"])
    return f"{name} (incomplete)" if session.get("incomplete") else name


def session_lines(session: Json) -> list[str]:
    used, started = session["usage"], short_time(session["created_at"])
    facts = {
        "session": session["id"],
        "agent": session["agent"],
        "on": f"{place(session)} {session['title']}",
        "started": f"{started} by {session['person']} ({session['trigger']})",
        "state": f"{status(session)} {session.get('waiting_for') or session['reason']}",
        "rerun of": session.get("rerun_of"),
        "verdict": session["verdict"],
        "usage": f"{used['tokens']:,} tokens, cost {dollars(used['cost_cents'])}",
        "opened": session["opened_pull"] and f"#{session['opened_pull']}",
    }
    lines = pairs({name: value for name, value in facts.items() if value})
    if approval := session["approval"]:
        lines += ["", *_request(approval["id"], approval["tool"], approval["preview"])]
    if session["answer"]:
        lines += ["", "Answer:", *quoted_lines(session["answer"])]
    return lines


def step_lines(step: Json) -> list[str]:
    """Format a step. Internal steps give no lines."""
    lines = _lines(step)
    if lines and (name := step.get("conversation")):
        lines[0] = f"[{name}] {lines[0]}"
    return lines


def _lines(step: Json) -> list[str]:
    match step["kind"]:
        case "prompt":
            return ["Prompt:", *_first_lines(step["user"])]
        case "message":
            return ["Told:", *quoted_lines(step["text"])]
        case "answer" | "aside":
            text, calls = step["answer"]["text"], step["answer"]["calls"]
            return [*(["Model:", *quoted_lines(text)] if text else []), *map(_call, calls)]
        case "call":
            return [_call(step["call"])]
        case "result":
            return [f"Result of {step['name']} ({step['outcome']}):", *_first_lines(step["text"])]
        case "approval":
            return _request(step["approval_id"][:6], step["name"], step["preview"])
        case "review_plan":
            passes = (f"{each['name']}: {', '.join(each['files'])}" for each in step["passes"])
            return ["Passes:", *quoted_lines("\n".join(passes))]
        case "findings":
            return [
                line
                for each in step["dropped"]
                for line in _dropped(each["finding"], each["reason"])
            ]
        case "decision":
            verb = "Approved" if step["approved"] else "Rejected"
            return [f"{verb} by {step['by']}. {step['note']}".rstrip()]
    return []


def _dropped(finding: Json, reason: str) -> list[str]:
    text = f"{finding['path']}:{finding['line']}: {finding['body']}\n{reason}"
    return ["Dropped:", *quoted_lines(text)]


def _request(short_id: str, tool: str, preview: str) -> list[str]:
    return [f"Request {short_id} asks to approve {tool}:", *quoted_lines(preview)]


def _call(call: Json) -> str:
    arguments = plain(call["arguments"])
    if len(arguments) > ARGUMENT_CHARACTERS:
        arguments = f"{arguments[:ARGUMENT_CHARACTERS]}..."
    return f"Call: {call['name']} {arguments}"


def _first_lines(text: str) -> list[str]:
    lines = quoted_lines(text)
    more = len(lines) - RESULT_LINES
    return [*lines[:RESULT_LINES], f"  ({more} more lines)"] if more > 1 else lines
