"""Shows people at once what became of their request."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from repocrew.catalog import Crew
from repocrew.dispatch.inquiry import Inquiry
from repocrew.github import CheckReport, NotFound, Refused
from repocrew.sessions.receipt import as_text
from repocrew.store import sessions
from repocrew.store.deliveries import Decision
from repocrew.text.outgoing import code_span, fenced
from repocrew.triggers.commands import Addressed
from repocrew.triggers.matching import names_of

MAX_ERRORS_SHOWN = 10


async def acknowledge(
    inquiry: Inquiry, crew: Crew, addressed: Addressed, decisions: Sequence[Decision]
) -> None:
    commanded = {c.argument for c in addressed.commands if c.verb in {"assign", "request"}}
    named = addressed.names | commanded
    asked_for = {m.handle: m for m in crew.members if names_of(m.definition) & named}
    answers = [each for each in decisions if each.agent in asked_for]
    if any(each.session_id for each in answers):
        await _react(inquiry)
    if inquiry.item.is_pull:
        await asyncio.gather(*(_show_block(inquiry, each) for each in decisions if each.blocked))
    for decision in answers:
        member = asked_for[decision.agent]
        if decision.session_id:
            await _tell_if_behind_a_wait(inquiry, decision)
        elif member.errors and await inquiry.by_writer():
            errors = fenced("\n".join(member.errors[:MAX_ERRORS_SHOWN]))
            await inquiry.reply(member.handle, f"`{member.handle}` cannot start:\n\n{errors}")
        elif (decision.blocked or member.handle in commanded) and await inquiry.by_writer():
            text = f"`{member.handle}` did not start: {as_text(decision.reason)}."
            await inquiry.reply(member.handle, text)
    for name in commanded:
        if crew.find(name) is None:
            text = f"There is no agent {code_span(name[:50])} here. `/crew help` lists them."
            await inquiry.reply(name, text)


async def _react(inquiry: Inquiry) -> None:
    post = inquiry.event.post
    # GitHub's REST API has no reactions for a review's body.
    if post and post.kind != "review":
        with suppress(Refused, NotFound):
            await inquiry.repo.issues.react(post.kind, post.id)


async def _tell_if_behind_a_wait(inquiry: Inquiry, decision: Decision) -> None:
    repository_id, number = inquiry.event.repository.id, inquiry.item.number
    for each in await inquiry.db.read(sessions.on_item, repository_id, number, decision.agent):
        if each.state == "waiting_approval" and each.id != decision.session_id:
            await inquiry.reply(
                decision.agent,
                f"This is queued: `{decision.agent}` is waiting for approval in session {each.id}. "
                f"Answer that, or end it with `/crew cancel {decision.agent}`.",
            )


async def _show_block(inquiry: Inquiry, decision: Decision) -> None:
    pull = inquiry.item.pull or (await inquiry.pull_now()).pull
    assert pull
    report = CheckReport(
        title="Not started",
        summary=f"`{decision.agent}` did not start: {as_text(decision.reason)}.",
        conclusion="action_required",
    )
    write = inquiry.outbox.intent("check", inquiry.item.number, decision.agent)
    with suppress(Refused, NotFound):
        await inquiry.outbox.once(
            write,
            lambda intent: inquiry.repo.checks.create(
                decision.agent, pull.head_sha, report, intent
            ),
        )
