"""What a session is asked to do, and the background that its trigger calls for."""

import asyncio

from repocrew.context.ci_results import failed_logs
from repocrew.context.own_posts import without_bookkeeping
from repocrew.context.rendering import prose, show_comment, show_comments, show_review
from repocrew.context.session import SessionContext
from repocrew.review.pushes import show_earlier_reviews
from repocrew.sessions.prompts.unattended_notes import unattended_notes
from repocrew.store.models import Origin
from repocrew.text.incoming import as_data
from repocrew.text.outgoing import clip_middle
from repocrew.triggers.events import Event

MAX_FAILED_RUNS = 10
BACKGROUND_BYTES = 60_000

TASKS = {
    "pull_request": "This pull request was opened or updated. Do your job on it.",
    "issue_opened": "This issue was just opened. Do your job on it.",
    "review_requested": "{actor} asks for your review of this {noun}.",
    "issue_assigned": "{actor} assigned this {noun} to you. Carry it out.",
    "labels": "{actor} added the label {subject} to this {noun}. Do your job on it.",
    "mention": "{actor} asks the following. It is your task, as far as your instructions allow.",
    "review_feedback": (
        "{actor} reviewed your pull request. Fix what is right in the review, and say why where "
        "you disagree. If it asks for nothing, change nothing."
    ),
    "workflow_failure": (
        "CI failed on your pull request. Find the cause in the logs and fix it. If your change "
        "did not cause it, say so and change nothing."
    ),
    "issue_closed": "{actor} closed this issue. Do your job on it.",
    "release_published": "{actor} published this release. Do your job for it.",
    "schedule": "This is a scheduled run. Do your job.",
    "api": "{actor} gives you this task.",
    "delegate": "Another agent hands you this task. Your final answer goes back to it.",
}


async def briefing(ctx: SessionContext) -> tuple[list[str], str]:
    """Returns the sections of background, and the task."""
    sections = await asyncio.gather(
        _discussion(ctx), show_earlier_reviews(ctx), _failures(ctx), unattended_notes(ctx)
    )
    background = [clip_middle("\n".join(section), BACKGROUND_BYTES) for section in sections]
    request = await show_request(ctx, ctx.session.origin)
    return [*background, ctx.progress.handover], f"{_task(ctx)}\n{request}".strip()


def _task(ctx: SessionContext) -> str:
    trigger, event = ctx.session.origin.trigger, ctx.session.origin.event
    if trigger == "pull_request" and event.kind == "closed":
        how = "merged" if event.action == "merged" else "closed without being merged"
        return f"This pull request was {how} by {event.actor}. Do your job on it."
    if trigger == "workflow_failure" and not _fixes_own_pull(ctx):
        place = "this pull request" if event.item else "the default branch"
        return f"CI failed on {place}. Find the cause in the logs, and do your job."
    noun = event.item.noun if event.item else "repository"
    return TASKS[trigger].format(actor=event.actor, noun=noun, subject=event.subject)


def _fixes_own_pull(ctx: SessionContext) -> bool:
    failures = ctx.agent.triggers.failures
    return ctx.session.origin.own_pull and (failures is None or "own" in failures.on)


async def show_request(ctx: SessionContext, origin: Origin) -> str:
    """The words of the person who asked, with the review or thread that they are part of."""
    event, words = origin.event, await prose(origin.task)
    request = [as_data("request", words, author=event.actor)] if origin.task else []
    return "\n".join([*request, *await _review_comments(ctx, event)])


async def _discussion(ctx: SessionContext) -> list[str]:
    origin = ctx.session.origin
    post = origin.event.post
    if ctx.session.number is None or origin.event.kind == "opened":
        return []
    if origin.trigger in {"pull_request", "workflow_failure"} and not ctx.agent.entry_point:
        return []
    comments = await ctx.repo.issues.comments(ctx.item.number)
    return await show_comments(ctx, [each for each in comments if not post or each.id != post.id])


async def _review_comments(ctx: SessionContext, event: Event) -> list[str]:
    """The thread that holds the request, and every thread that its review has commented in."""
    post, number = event.post, event.number
    if post is None or number is None or not (post.review_id or post.thread_id):
        return []
    comments = await ctx.repo.reviews.comments(number)
    threads = {each.thread_id for each in comments if each.review_id == post.review_id}
    related = [each for each in comments if each.thread_id in {post.thread_id, *threads}]
    readable = await ctx.people.readable(await without_bookkeeping(ctx, related))
    shown = [await show_comment(each, with_hunk=True) for each in readable]
    if post.kind == "review_comment" and post.review_id and await ctx.people.trusts(event.actor):
        review = await ctx.repo.reviews.get(number, post.review_id)
        if review.body and review.author.login == event.actor:
            shown.insert(0, await show_review(review))
    return [clip_middle("\n".join(shown), BACKGROUND_BYTES)]


async def _failures(ctx: SessionContext) -> list[str]:
    if (run := ctx.session.origin.event.run) is None:
        return []
    others = [each.id for each in await ctx.repo.actions.runs(run.head_sha) if each.failed]
    run_ids = list(dict.fromkeys([run.id, *others]))[:MAX_FAILED_RUNS]
    return [await failed_logs(ctx, run_ids)]
