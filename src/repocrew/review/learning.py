"""Turns writers' rejections of findings into lessons, and says so once in each thread."""

import logging
from collections.abc import Mapping, Sequence

from repocrew.context.session import SessionContext
from repocrew.github import NotFound, Refused, Repo
from repocrew.posting.outbox import Outbox
from repocrew.review.feedback import FeedbackReader, FindingThread, Rejection, posted_findings
from repocrew.review.lessons import lesson_from
from repocrew.services import Services
from repocrew.store import lessons
from repocrew.store.lessons import Lesson
from repocrew.text.outgoing import code_span

log = logging.getLogger(__name__)


async def learn_from_earlier_reviews(ctx: SessionContext) -> None:
    """Reactions send no webhook, so they are read before the pull request is reviewed again."""
    if not ctx.agent.review.learn:
        return
    number = ctx.item.number
    posted = await ctx.services.db.read(posted_findings, ctx.repo.id, number)
    reader = FeedbackReader(ctx.repo, number, ctx.bot_login, ctx.policy.banned_users)
    threads = await reader.threads([each for each in posted if each.agent == ctx.agent.handle])
    await learn(ctx.services, ctx.repo, number, threads, await reader.rejections(threads))


async def learn(
    services: Services,
    repo: Repo,
    number: int,
    threads: Sequence[FindingThread],
    rejections: Mapping[str, Rejection],
) -> None:
    """Safe to repeat. `rejections` are keyed by the findings' markers."""
    for thread in threads:
        rejection = rejections.get(thread.posted.marker)
        if rejection and (lesson := lesson_from(repo.id, thread, rejection, services.redact)):
            reply_id = rejection.reply.id if rejection.reply else 0
            if await services.db.write(lessons.teach, lesson, reply_id):
                await _announce(services, repo, number, thread, lesson)


async def _announce(
    services: Services, repo: Repo, number: int, thread: FindingThread, lesson: Lesson
) -> None:
    # The write is keyed by the lesson, since both a delivery and a session may try to make it.
    outbox = Outbox(services.db, repo, lesson.id)
    write = outbox.intent("notice", number)
    # Retention removes the record of a notice, so the thread is looked at too.
    if any(reply.marker(thread.first.author.login) == write.key for reply in thread.replies):
        return
    where = ", ".join(map(code_span, lesson.paths)) or "this repository"
    text = (
        f"`{lesson.agent}` keeps this as a lesson for its later reviews of {where}. "
        f"An admin can erase it in the dashboard, or with `repocrew memory erase {lesson.id}`."
    )
    try:
        await outbox.comment(write, services.redact(text), thread.first.id)
    except (Refused, NotFound) as error:
        log.warning("GitHub refused the notice of a lesson: %s", error)
