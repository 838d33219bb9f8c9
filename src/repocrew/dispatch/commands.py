"""The `/crew` commands. Only commands from people with write access reach this module."""

from collections import defaultdict
from collections.abc import Sequence

from repocrew.catalog import Crew, Member
from repocrew.dispatch.approval_replies import decide_by_comment
from repocrew.dispatch.event_context import EventContext
from repocrew.dispatch.provenance import Provenance
from repocrew.dispatch.routing import read_post, without_people
from repocrew.posting.report_issue import report_issue_of
from repocrew.sessions.reporting.receipt import safe_line
from repocrew.store import bad_signatures, deliveries, repositories, schedules, sessions
from repocrew.store.deliveries import Decision, Delivery
from repocrew.text.outgoing import clip, code_span, table_cell
from repocrew.triggers.commands import Command
from repocrew.triggers.events import Event
from repocrew.triggers.near_misses import text_of

MAX_REPLY = 60_000
EXPLAINED_DELIVERIES = 10

USAGE = (
    "Call an agent with `/handle` or `@handle`. Commands: `/crew approve [id | all]`, "
    "`/crew reject [id] [note]`, `/crew cancel [handle]`, `/crew assign <handle>`, "
    "`/crew request <handle>`, `/crew pause`, `/crew resume`, `/crew why`."
)
PAUSED_HERE = (
    "repocrew is paused here by the `enabled` setting, so no agent starts and commands do nothing. "
    "An admin can resume it on the dashboard's Settings page, or with `repocrew resume`."
)


async def explain_pause(ctx: EventContext) -> None:
    """Answers a writer who calls an agent or gives a command while the repository is paused."""
    if ctx.event.post is None or ctx.event.by_bot or ctx.is_deferred:
        return
    addressed = await read_post(ctx, Provenance())
    if not (addressed.commands or addressed.names) or not await ctx.by_writer():
        return
    crew = await ctx.services.catalog.current(ctx.event.repository)
    addressed = await without_people(ctx, crew, addressed)
    if any(each.verb == "why" for each in addressed.commands):
        await ctx.reply("paused", clip(f"{PAUSED_HERE}\n\n{await _why(ctx, crew)}", MAX_REPLY))
    elif addressed.commands or any(map(crew.find, addressed.names)):
        await ctx.reply("paused", PAUSED_HERE)


async def run_crew_command(ctx: EventContext, crew: Crew, command: Command) -> None:
    """`assign` and `request` are not handled here: they are triggers, and match like others."""
    match command.verb:
        case "approve" | "reject":
            answer = await decide_by_comment(ctx, command)
        case "cancel":
            answer = await _cancel(ctx, crew, command.argument)
        case "pause" | "resume":
            answer = await _pause(ctx, paused=command.verb == "pause")
        case "why":
            answer = await _why(ctx, crew)
        case "help":
            answer = _help(crew.members)
        case _:
            answer = None
    if answer:
        await ctx.reply([command.verb, command.argument], clip(answer, MAX_REPLY))


async def _cancel(ctx: EventContext, crew: Crew, name: str) -> str | None:
    event, delivery, member = ctx.event, ctx.delivery, crew.find(name)
    # The agent may have been deleted since its session began.
    agent = member.handle if member else name
    if name == "all" and member is None:
        agent = ""
    reason = f"{event.actor} cancelled it."
    found = await ctx.db.read(sessions.on_item, event.repository.id, ctx.item.number, agent)
    # An earlier attempt at this delivery may have cancelled some, and started others.
    targets = [
        each
        for each in found
        if each.origin.delivery_id != delivery.id
        if each.ended_at is None or (each.reason == reason and each.ended_at > delivery.received_at)
    ]
    # Cancel the newest first, or cancelling one session would start the next in the queue.
    for session in reversed(targets):
        await ctx.db.write(ctx.lifecycle.cancel, session.id, reason)
    return None if targets else "There is no live session to cancel here."


async def _pause(ctx: EventContext, *, paused: bool) -> str:
    repository_id = ctx.event.repository.id
    await ctx.db.write(repositories.update_item, repository_id, ctx.item.number, paused=paused)
    if paused:
        return "Automatic triggers are paused here until `/crew resume`. Mentions still work."
    for agent in await ctx.db.read(schedules.of_repository, repository_id):
        if await ctx.db.read(report_issue_of, repository_id, agent) == ctx.item.number:
            await ctx.db.write(schedules.update, repository_id, agent, failures=0)
            return f"The schedule of `{agent}` is on again."
    return "Automatic triggers are on again here."


async def _why(ctx: EventContext, crew: Crew) -> str:
    history = await ctx.db.read(deliveries.history, ctx.event.repository.id, ctx.item.number, 100)
    # Our own notices cause deliveries too, which would crowd out the ones that matter.
    relevant = [
        (delivery, decided)
        for delivery, decided in history
        if decided or not _is_by(delivery, ctx.bot_login)
    ]
    parts = [
        f"`{member.handle}` is {code_span(member.place)}, which shadows "
        f"{', '.join(map(code_span, member.shadows))}."
        for member in crew.members
        if member.shadows
    ]
    github_url = ctx.services.github.urls.web
    explained = [_explain_delivery(*each, github_url) for each in relevant[:EXPLAINED_DELIVERIES]]
    parts += explained or ["No event has been recorded here yet."]
    if refused := await ctx.db.read(bad_signatures.recent):
        parts.append(f"Events may be missing: on this server, {refused.explanation}")
    return "\n\n".join(parts)


def _is_by(delivery: Delivery, login: str) -> bool:
    return isinstance(delivery.content, Event) and delivery.content.actor == login


def _explain_delivery(delivery: Delivery, decided: Sequence[Decision], github_url: str) -> str:
    event = delivery.content if isinstance(delivery.content, Event) else None
    actor = f" by `{event.actor}`" if event else ""
    title = f"**{delivery.name}.{delivery.action}**{actor}, {delivery.received_at:%F %R} UTC"
    if event and text_of(event) and (url := event.url(github_url)):
        title += f" ([{'comment' if '#' in url else 'description'}]({url}))"
    agents: dict[str, list[str]] = defaultdict(list)
    for each in decided:
        agents[each.reason].append(f"`{each.agent}`")
    reasons = [f"- {', '.join(names)}: {safe_line(reason)}" for reason, names in agents.items()]
    return "\n".join([title, *(reasons or [f"- {safe_line(delivery.outcome or '')}"])])


def _help(members: Sequence[Member]) -> str:
    if not members:
        return "This repository has no agents. Merge one as `.github/agents/NAME.md`."
    rows = ["| Agent | Kind | Starts on | |", "|---|---|---|---|"]
    for member in members:
        agent = member.definition
        state = "" if agent.enabled else "**Disabled.** "
        if member.errors:
            state = "**Has errors.** "
        triggers = ", ".join(map(code_span, agent.triggers.events))
        about = state + safe_line(agent.description[:200])
        cells = (code_span(agent.handle), agent.kind, triggers, about)
        rows.append(f"| {' | '.join(map(table_cell, cells))} |")
    return "\n".join([USAGE, "", *rows])
