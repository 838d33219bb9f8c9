"""The text of a session's request for approval."""

from repocrew.agents.toolset import COMMITTING, TRAITS
from repocrew.github import Button
from repocrew.store.approvals import Approval
from repocrew.store.models import Session
from repocrew.text.incoming import visible_code
from repocrew.text.outgoing import code_span, fenced

MAX_PREVIEW = 50_000
POSTS = {name for name, traits in TRAITS.items() if traits.posts_text}

_OPENING = "Waiting for approval to run "

BUTTONS = (
    Button(identifier="approve", label="Approve", description="Run this call"),
    Button(identifier="reject", label="Reject", description="Do not run it"),
)


def request_text(session: Session, approval: Approval) -> str:
    short = approval.short_id
    return "\n\n".join(
        [
            f"{_OPENING}{code_span(approval.tool)} (id `{short}`).",
            _preview(session, approval),
            f"Reply `/crew approve` or `/crew reject <why>`; if several wait, add `{short}`.",
        ]
    )


def is_request(text: str) -> bool:
    return text.startswith(_OPENING)


def decided_text(session: Session, approval: Approval) -> str:
    outcome = approval.state.capitalize()
    by = f" by {code_span(approval.decided_by)}" if approval.decided_by else ""
    summary = f"{outcome}{by}: {code_span(approval.tool)} (id `{approval.short_id}`)."
    return f"{summary}\n\n<details>\n\n{_preview(session, approval)}\n\n</details>"


def _preview(session: Session, approval: Approval) -> str:
    elsewhere = f"the dashboard, or `repocrew session show {session.id}`"
    if approval.tool in POSTS and not session.repository.private:
        return f"This repository is public, so read its text in {elsewhere}."
    text = visible_code(approval.preview)
    # A long run of backticks needs two fences of the same length, which triples the size.
    limit = MAX_PREVIEW if "`" * 100 not in text else MAX_PREVIEW // 3
    block = fenced(text[:limit], "diff" if approval.tool in COMMITTING else "")
    if len(text) <= limit:
        return block
    return f"{block}\n\n**This is only the start.** Read all of it in {elsewhere}."
