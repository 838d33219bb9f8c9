"""What a session that takes over is told of the sessions before it."""

from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from repocrew.context.rendering import prose
from repocrew.context.session import SessionContext
from repocrew.sessions.transcripts import storage
from repocrew.sessions.transcripts.steps import Decided, Stop
from repocrew.store import transcripts
from repocrew.store.models import Session
from repocrew.text.incoming import as_data
from repocrew.text.outgoing import clip_middle

MAX_SESSIONS = 3
MAX_PART_BYTES = 700
# The answer, and a rejection that ended the work, lie among a session's last steps.
_LAST_STEPS = 20

_ASKED = {
    "review_feedback": "to answer a review",
    "workflow_failure": "to fix CI",
    "mention": "by a mention",
}


async def handover(ctx: SessionContext, earlier: Sequence[Session], facts: Sequence[str]) -> str:
    """Says what the latest sessions were asked and did. `facts` say where this one starts."""
    recent = earlier[-MAX_SESSIONS:]
    if not recent:
        return "\n".join(facts)
    subjects = {}
    if ctx.workspace.base and any(each.progress.commits for each in recent):
        log = await ctx.repo.git.commits(ctx.workspace.base)
        subjects = {each.sha: each.message.partition("\n")[0] for each in log}
    summaries = [await _summary(ctx, each, subjects) for each in recent]
    lead = "You have worked on this before. Build on that, and redo nothing that is done."
    return "\n".join([lead, *summaries, *facts])


async def _summary(ctx: SessionContext, session: Session, subjects: Mapping[str, str]) -> str:
    origin, progress = session.origin, session.progress
    answer, rejection = await ctx.services.db.read(_answer_and_rejection, session.id)
    later = [event.post.body for event in progress.steered_by.values() if event.post]
    commits = (f"{sha[:12]} {subjects.get(sha, '')}".strip() for sha in progress.commits)
    parts = {
        "Asked": origin.task or _ASKED.get(origin.trigger, f"to carry out #{session.number}"),
        "Also asked": "\n".join(later),
        "Committed": "; ".join(commits) or "nothing",
        "Last command": "".join(progress.commands[-1:]),
        "Rejected": rejection,
        "Ended": session.reason if session.conclusion != "success" else "",
        "Answered": answer,
    }
    lines = [
        f"{name}: {clip_middle(await prose(text), MAX_PART_BYTES)}"
        for name, text in parts.items()
        if text
    ]
    facts = {"id": session.id, "on": f"#{session.number}", "started_by": origin.standing.person}
    return as_data("earlier session", "\n".join(lines), **facts)


def _answer_and_rejection(db: sa.Connection, session_id: int) -> tuple[str, str]:
    """The session's final answer, and the last decision on it if that was a rejection."""
    start = max(transcripts.length(db, session_id) - _LAST_STEPS, 0)
    answer = rejection = ""
    for step in storage.load_main_conversation(db, session_id, start):
        match step:
            case Stop() as stop:
                answer = stop.answer
            case Decided() as decided:
                rejection = "" if decided.approved else f"a call, by {decided.by}. {decided.note}"
    return answer, rejection
