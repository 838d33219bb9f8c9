"""What a push has changed since an agent's last review, and pushes that need no new one."""

import asyncio
from datetime import timedelta

from repocrew.context.session import SessionContext
from repocrew.review.diff import fingerprints, pull_diff
from repocrew.review.history import PastReview, history_of, resolved_ids
from repocrew.store import sessions
from repocrew.store.database import now
from repocrew.text.incoming import as_data, visible_code

DEBOUNCE = timedelta(seconds=4)


async def wait_for_quiet(ctx: SessionContext) -> None:
    """Pushes come in bursts. The next one cancels this session before it has cost anything."""
    origin = ctx.session.origin
    if origin.supersedes and _is_for_a_push(ctx):
        await asyncio.sleep(
            min(ctx.session.created_at + DEBOUNCE - now(), DEBOUNCE).total_seconds()
        )


async def carry_over(ctx: SessionContext) -> str | None:
    """If the last review was of this very diff, takes over its result and returns its commit."""
    if not _is_for_a_push(ctx):
        return None
    history = await history_of(ctx)
    judged = [key for key, review in history.reviews.items() if review.files is not None]
    if not judged:
        return None
    last = history.reviews[judged[-1]]
    if last.files != await asyncio.to_thread(fingerprints, await pull_diff(ctx)):
        return None
    session = await ctx.services.db.read(sessions.get, history.sessions[judged[-1]])
    if not session.progress.reviewed:
        return None
    for name in ("summary", "findings", "unread_files", "incomplete", "reviewed"):
        setattr(ctx.progress, name, getattr(session.progress, name))
    ctx.progress.verdict = session.verdict
    return last.head


def _is_for_a_push(ctx: SessionContext) -> bool:
    origin = ctx.session.origin
    # A new base moves the diff as a push does.
    kinds = {"synchronize", "retargeted"}
    is_push = origin.trigger == "pull_request" and origin.event.kind in kinds
    return is_push and not (origin.rerun_of or ctx.progress.instruction)


async def show_earlier_reviews(ctx: SessionContext) -> list[str]:
    if ctx.progress.pull is None or not (history := await history_of(ctx)).last:
        return []
    last = history.last
    resolved, changed = await asyncio.gather(resolved_ids(ctx, history), _changed_since(ctx, last))
    findings = history.findings
    still_open = [f"{f.id} {f.path}: {f.body[:300]}" for f in findings if f.id not in resolved]
    settled = [f"{f.path}: {f.body[:150]}" for f in findings if f.id in resolved]
    return [
        f"You reviewed this pull request before, at {last.head[:12]}. Repeat no earlier finding. "
        "Put the ids of open findings that are now fixed in `resolved`.",
        changed,
        as_data("your open findings", "\n".join(still_open) or "None."),
        *([as_data("your resolved findings", "\n".join(settled))] if settled else []),
    ]


async def _changed_since(ctx: SessionContext, last: PastReview) -> str:
    if last.head == ctx.pull.head_sha:
        return "Nothing has been pushed since."
    comparison = await ctx.repo.git.compare_if_possible(last.head, ctx.pull.head_sha)
    if comparison is None or comparison.status != "ahead":
        return "The branch has been rebased or rewritten since."
    # A merge of the base brings in files whose part in the pull request is what it was.
    current = await asyncio.to_thread(fingerprints, await pull_diff(ctx))
    lines = [
        f"{file.filename} (+{file.additions} -{file.deletions})"
        for file in comparison.files
        if last.files is None or last.files.get(file.filename) != current.get(file.filename)
    ]
    return as_data("files changed since", visible_code("\n".join(lines)) or "None.")
