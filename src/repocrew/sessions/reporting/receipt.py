"""How a session ended and what it cost, in a few lines."""

from collections.abc import Collection

from repocrew import github
from repocrew.agents.toolset import COMMITTING
from repocrew.store.models import Session
from repocrew.text.lists import short_list
from repocrew.text.outgoing import code_span, defuse
from repocrew.text.plural import plural

MAX_NAMED_FILES = 30

_HEADLINES = {
    "failure": "Failed",
    "cancelled": "Cancelled",
    "rejected": "Cancelled while waiting for approval",
    "timed_out": "Timed out",
    "budget_exceeded": "Incomplete: out of budget",
}
_CHECK_CONCLUSIONS: dict[str, github.Conclusion] = {
    "failure": "failure",
    "cancelled": "cancelled",
    "rejected": "cancelled",
    "timed_out": "timed_out",
    "budget_exceeded": "neutral",
}


def is_incomplete(session: Session) -> bool:
    progress = session.progress
    return progress.incomplete or (progress.reviewed and bool(progress.unread_files))


def headline(session: Session) -> str:
    """Says whether the session succeeded, left work undone, or failed."""
    if session.conclusion != "success":
        return _HEADLINES[session.conclusion or "failure"]
    found = session.progress.findings
    outcome = "Reviewed" if session.progress.reviewed else "Done"
    if found:
        outcome += f": {plural(found, 'finding')}"
    if is_incomplete(session):
        outcome += ", but incomplete"
    return f"{outcome}. Verdict: {session.verdict}" if session.verdict else outcome


def check_conclusion(session: Session) -> github.Conclusion:
    if session.conclusion == "success":
        return "neutral" if is_incomplete(session) else "success"
    return _CHECK_CONCLUSIONS[session.conclusion or "failure"]


def safe_line(reason: str) -> str:
    """Reasons quote endpoints and GitHub, so they are as untrusted as a model's words."""
    return defuse(" ".join(reason.split())[:1_000], known=(), own_hosts=())


def receipt(session: Session, uncommitted: Collection[str]) -> str:
    progress = session.progress
    commit = progress.pull.head_sha if progress.pull else session.origin.commit
    cost = f"${session.cost_cents / 100:.4f}" if session.cost_known else "unknown"
    facts = {
        "Agent": f"{code_span(session.agent)}, session {session.id}",
        "Commit": commit,
        "Committed": ", ".join(progress.commits[-10:]),
        "Pull request": progress.opened_pull and f"#{progress.opened_pull}",
        "Files not read": _file_list(progress.unread_files),
        "Edits not committed": _file_list(uncommitted),
        "To go on": _how_to_go_on(session) if uncommitted or progress.merging else "",
        "Tokens": _tokens(session),
        "Cost": cost,
        "Time": f"{progress.seconds:.1f} s",
        "Stopped": safe_line(session.reason),
    }
    lines = [f"- {name}: {value}" for name, value in facts.items() if value]
    lines += [f"- {safe_line(note)}" for note in progress.notes[:10]]
    body = "\n".join(lines)
    return f"<details><summary>{headline(session)}</summary>\n\n{body}\n\n</details>"


def _how_to_go_on(session: Session) -> str:
    """Empty if no later session could commit what this one leaves."""
    agent, pull = session.definition, session.progress.pull
    if not agent.granted_tools & COMMITTING or (pull and pull.from_fork):
        return ""
    can_be_mentioned = agent.triggers.mention and agent.user_invocable
    if session.number is None or session.parent_id or not can_be_mentioned:
        return f"run `repocrew session continue {session.id} --prompt TEXT`, which keeps the edits"
    return f"comment `/{session.agent} continue`, and its next session takes the edits over"


def _tokens(session: Session) -> str:
    total, cached = session.tokens, session.cached_tokens
    return f"{total:,} ({cached / total:.0%} cached)" if total and cached else f"{total:,}"


def _file_list(paths: Collection[str]) -> str:
    return short_list((code_span(path[-100:]) for path in paths), MAX_NAMED_FILES)
