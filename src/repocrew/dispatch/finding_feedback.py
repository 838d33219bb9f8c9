"""Handles what follows a review: replies to its findings, and the end of its pull request."""

from collections.abc import Sequence
from dataclasses import replace

from repocrew.catalog import Crew
from repocrew.dispatch.event_context import EventContext
from repocrew.github import marker_of
from repocrew.review.feedback import FeedbackReader, FindingThread, posted_findings
from repocrew.review.learning import learn
from repocrew.review.lessons import lesson_id
from repocrew.review.outcomes import outcomes_of
from repocrew.review.replies import meaning_of
from repocrew.store import memories, outcomes
from repocrew.text.offload import offloaded
from repocrew.triggers.commands import Addressed


async def handle_finding_reply(ctx: EventContext, crew: Crew, addressed: Addressed) -> Addressed:
    """Learns from a writer's reply to a finding, and makes it a mention if it wants an answer."""
    post = ctx.event.post
    if ctx.event.kind != "posted" or post is None or post.thread_id in (None, post.id):
        return addressed
    meaning = await offloaded(lambda: meaning_of(post.body), post.body)
    if not (meaning.disputes or meaning.concedes or meaning.asks):
        return addressed
    posted = await ctx.db.read(posted_findings, ctx.repo.id, ctx.item.number)
    if not (posted and await ctx.by_writer()):
        return addressed
    reader = _reader(ctx, crew)
    threads = [each for each in await reader.threads(posted) if each.first.id == post.thread_id]
    if not threads:
        return addressed
    [thread] = threads
    rejections = await reader.rejections(threads)
    if meaning.concedes and not rejections:
        await ctx.db.write(memories.erase, lesson_id(ctx.repo.id, thread))
    await learn(
        ctx.services, ctx.repo, ctx.item.number, _of_learning_agents(crew, threads), rejections
    )
    agent = crew.find(thread.posted.agent)
    # A reply that names someone is meant for them.
    is_for_agent = (meaning.disputes or meaning.asks) and not addressed.commands
    if agent and is_for_agent and not addressed.names and agent.definition.triggers.mention:
        return replace(addressed, called=frozenset({agent.handle}))
    return addressed


async def record_outcomes(ctx: EventContext) -> None:
    """Stores what became of a closed pull request's findings, and learns from late reactions."""
    pull, number = ctx.item.pull, ctx.item.number
    if pull is None or not (posted := await ctx.db.read(posted_findings, ctx.repo.id, number)):
        return
    crew = await ctx.services.catalog.current(ctx.event.repository)
    if not (crew.policy.enabled and crew.policy.admits(ctx.event.repository.owner)):
        return
    reader = _reader(ctx, crew)
    threads = await reader.threads(posted)
    rejections = await reader.rejections(threads)
    await learn(ctx.services, ctx.repo, number, _of_learning_agents(crew, threads), rejections)
    resolved = {
        marker_of(thread.body) or ""
        for thread in (await ctx.repo.reviews.threads(number) if threads else ())
        if thread.is_resolved and thread.author.login == ctx.bot_login
    }
    objects = ctx.services.objects_of(ctx.repo)
    found = await outcomes_of(
        posted, objects, pull.head_sha, rejected=rejections, resolved=resolved
    )
    await ctx.db.write(outcomes.record, ctx.repo.id, number, ctx.event.at.date(), found)


def _reader(ctx: EventContext, crew: Crew) -> FeedbackReader:
    return FeedbackReader(ctx.repo, ctx.item.number, ctx.bot_login, crew.policy.banned_users)


def _of_learning_agents(crew: Crew, threads: Sequence[FindingThread]) -> list[FindingThread]:
    learners = {member.handle for member in crew.members if member.definition.review.learn}
    return [thread for thread in threads if thread.posted.agent in learners]
