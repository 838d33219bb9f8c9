"""Handles one stored delivery. Every part is safe to repeat."""

import asyncio
from datetime import timedelta

import sqlalchemy as sa
from cachetools import LRUCache

from repocrew.dispatch.acknowledging import acknowledge
from repocrew.dispatch.agent_check import check_agent_files
from repocrew.dispatch.check_buttons import press_button, rerun_all
from repocrew.dispatch.commands import explain_pause, run_crew_command
from repocrew.dispatch.event_context import EventContext, TooEarly
from repocrew.dispatch.fairness import DispatchLimiter
from repocrew.dispatch.finding_feedback import handle_finding_reply, record_outcomes
from repocrew.dispatch.installations import InstallationUpdater
from repocrew.dispatch.merge_queue import answer_merge_group
from repocrew.dispatch.provenance import Provenance, trace
from repocrew.dispatch.routing import read_post, start_agents, without_people
from repocrew.dispatch.unattended import run_schedule, start_without_item
from repocrew.github import NotFound, PullRequest, Refused
from repocrew.github.snapshots import item_of
from repocrew.services import Services
from repocrew.sessions.lifecycle import Lifecycle
from repocrew.sessions.scheduler import Scheduler
from repocrew.settings import Policy
from repocrew.store import deliveries, sessions, writes
from repocrew.store.database import now
from repocrew.store.deliveries import Delivery
from repocrew.triggers.commands import Addressed, may_address
from repocrew.triggers.events import AccessChange, Event, WorkflowRun
from repocrew.triggers.matching import is_feedback

# For this long after a delivery, GitHub's API may still answer 404 for its subject.
API_LAG = timedelta(seconds=5)
NEW_CODE = {"opened", "synchronize"}
OWN_ACT = "The App did this itself, and it concerns no agent."


class Dispatcher:
    def __init__(self, services: Services, lifecycle: Lifecycle, scheduler: Scheduler) -> None:
        self._services = services
        self._db = services.db
        self._lifecycle = lifecycle
        self._installations = InstallationUpdater(services, lifecycle, scheduler)
        self._limiter = DispatchLimiter()
        # This is unknown until the first dispatch, as receiving must never wait for GitHub.
        self._bot_login: str | None = None
        self._last_pull_was_reviewed: LRUCache[int, bool] = LRUCache(10_000)

    def is_own_echo(self, db: sa.Connection, event: Event) -> bool:
        """Whether this is the App's own post that addresses nobody, and needs no workflow."""
        post = event.post
        if post is None or event.kind != "posted" or event.actor != self._bot_login:
            return False
        # A review is feedback only to the agent that opened the pull request.
        opened_by_app = event.item is not None and event.item.author == self._bot_login
        if (opened_by_app and is_feedback(event)) or may_address(post.body):
            return False
        return not trace(db, event, event.actor).mentions

    async def dispatch(self, delivery_id: str) -> None:
        delivery = await self._db.read(deliveries.get, delivery_id)
        if delivery is None or delivery.content is None:
            return
        try:
            if isinstance(delivery.content, AccessChange):
                outcome = await self._installations.change_access(delivery.content)
            else:
                async with self._limiter.slot(delivery.content.repository.id):
                    outcome = await self._handle(delivery, delivery.content)
        except (Refused, NotFound) as error:
            if isinstance(error, NotFound) and now() < delivery.received_at + API_LAG:
                raise TooEarly(str(error)) from error
            outcome = f"GitHub refused a request: {error}"
        await self._db.write(deliveries.set_outcome, delivery_id, outcome)

    async def _handle(self, delivery: Delivery, event: Event) -> str:
        slug = (await self._services.github.identity()).slug
        ctx = EventContext(self._services, self._lifecycle, delivery, event, slug)
        self._bot_login = ctx.bot_login
        if event.kind in {"pushed", "shared_agents_changed"}:
            return await self._installations.handle_push(event)
        if event.kind == "closed":
            return await self._close(ctx)
        return await self._handle_if_allowed(ctx)

    async def _handle_if_allowed(self, ctx: EventContext) -> str:
        event = ctx.event
        policy = await self._services.catalog.policy(event.repository)
        # A session sets this limit too, but replies and reactions can come before any session.
        limits = self._services.github.write_limits.by_installation
        limits[event.repository.installation_id] = policy.github_writes_per_minute
        if reason := _reason_to_skip(event, policy):
            return f"Skipped: {reason}."
        if not policy.enabled:
            await explain_pause(ctx)
            return "Skipped: repocrew is paused here."
        if event.kind in {"button", "rerun"}:
            return await press_button(ctx)
        if event.kind == "rerun_all":
            return await rerun_all(ctx)
        if event.kind == "merge_group":
            return await answer_merge_group(ctx)
        if event.kind == "scheduled":
            return await run_schedule(ctx)
        if event.run and event.run.head_branch != event.repository.default_branch:
            return await self._route_failed_run(ctx, event.run)
        if event.release or event.run:
            return await start_without_item(ctx)
        return await self._route(ctx)

    async def _route_failed_run(self, ctx: EventContext, run: WorkflowRun) -> str:
        if (pull := await _watched_pull(ctx, run)) is None:
            return "The run is not for the head of an open pull request that an agent watches."
        await self._db.write(deliveries.set_number, ctx.delivery.id, pull.number)
        event = ctx.event.model_copy(update={"item": item_of(pull)})
        on_pull = EventContext(self._services, self._lifecycle, ctx.delivery, event, ctx.slug)
        return await self._route(on_pull)

    async def _route(self, ctx: EventContext) -> str:
        event = ctx.event
        provenance = await self._db.read(trace, event, ctx.bot_login)
        addressed = await read_post(ctx, provenance)
        if ctx.is_our_own and not _may_start_an_agent(event, provenance, addressed):
            return OWN_ACT
        crew, _ = await asyncio.gather(
            self._services.catalog.current(event.repository), self._prefetch(ctx)
        )
        addressed = await without_people(ctx, crew, addressed)
        if not ctx.is_deferred:
            addressed = await handle_finding_reply(ctx, crew, addressed)
            for command in addressed.commands:
                await run_crew_command(ctx, crew, command)
        # The check also fetches the changed files, which a review will want next.
        checking = asyncio.create_task(check_agent_files(ctx, crew))
        try:
            decisions = await start_agents(ctx, crew, provenance, addressed)
            await acknowledge(ctx, crew, addressed, decisions)
        finally:
            await checking
        started = [each.agent for each in decisions if each.session_id]
        if event.pull and event.kind in NEW_CODE:
            self._last_pull_was_reviewed[event.repository.id] = bool(started)
        if started:
            return f"Started {', '.join(started)}."
        return "No agent started." if crew.members else "The repository has no agents."

    async def _prefetch(self, ctx: EventContext) -> None:
        """If the last pull request here was reviewed, asks ahead for what a review needs."""
        event = ctx.event
        was_reviewed = self._last_pull_was_reviewed.get(event.repository.id)
        if event.pull and event.kind in NEW_CODE and was_reviewed:
            lookups = ctx.role(ctx.item.author), ctx.item_now(), ctx.changes()
            # A failure is left to whoever needs the answer.
            await asyncio.gather(*lookups, return_exceptions=True)

    async def _close(self, ctx: EventContext) -> str:
        """Cancels the item's automatic reviews and approval waits, then dispatches the closing."""
        event, number = ctx.event, ctx.item.number
        closer = (await self._db.read(trace, event, ctx.bot_login)).actor
        here = await self._db.read(sessions.on_item, event.repository.id, number)
        waiting = await ctx.awaiting_approval(here)
        obsolete = [
            each
            for each in here
            if each.is_live and not (closer and each.id == closer.id)
            # What was started by the closing itself is meant to run on a closed item.
            if each.origin.event.kind != "closed"
            if each.id in waiting or each.origin.trigger == "pull_request"
        ]
        if obsolete and (await ctx.item_now()).open:
            return "It has been reopened since."
        # Cancel the newest first, or cancelling one session would start the next in the queue.
        for session in reversed(obsolete):
            reason = f"#{number} was closed by {event.actor}."
            await self._db.write(self._lifecycle.cancel, session.id, reason)
        started = await self._handle_if_allowed(ctx)
        await record_outcomes(ctx)
        return f"Closed. Sessions cancelled: {len(obsolete)}. {started}"


async def _watched_pull(ctx: EventContext, run: WorkflowRun) -> PullRequest | None:
    """GitHub's own list of a run's pull requests can be empty, so this goes by the branch."""
    crew = await ctx.services.catalog.current(ctx.event.repository)
    watched = [each.definition.triggers.failures for each in crew.members]
    is_any_watched = any(each and "pull_requests" in each.on for each in watched)
    opening = await ctx.db.read(writes.latest, ctx.repo.id, "pull_request", run.head_branch)
    if not (opening or is_any_watched):
        return None
    for pull in await ctx.repo.pulls.for_branch(run.head_branch):
        is_watched = is_any_watched or pull.author.login == ctx.bot_login
        if pull.head.sha == run.head_sha and is_watched:
            return pull
    return None


def _reason_to_skip(event: Event, policy: Policy) -> str | None:
    if not policy.admits(event.repository.owner):
        return "the owner is not in allowed_owners"
    if event.actor.lower() in policy.banned_users:
        return f"{event.actor} is banned"
    return None


def _may_start_an_agent(event: Event, provenance: Provenance, addressed: Addressed) -> bool:
    """Most of our own posts start nothing, which can be decided without asking GitHub."""
    if event.run:
        return True
    if provenance.actor is None:
        return False
    if event.kind != "posted":
        return True
    return bool(addressed.names) or (is_feedback(event) and provenance.opener is not None)
