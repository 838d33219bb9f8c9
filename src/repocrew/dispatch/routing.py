"""Decides, for each of a repository's agents, whether an event starts it."""

import asyncio
from dataclasses import replace

from repocrew.catalog import Crew
from repocrew.dispatch.decisions import DecisionRecorder
from repocrew.dispatch.event_context import EventContext
from repocrew.dispatch.judging import Candidate, Judge
from repocrew.dispatch.provenance import Provenance
from repocrew.store.deliveries import Decision
from repocrew.text.offload import offloaded
from repocrew.triggers.access import is_writer
from repocrew.triggers.commands import Addressed, addressed_in
from repocrew.triggers.matching import FOLLOW_UPS, Miss, Situation, names_of
from repocrew.triggers.near_misses import near_misses, text_of, with_near_miss

AMBIGUOUS = Miss("several agents take assignments to the App, so it asked which")


async def read_post(ctx: EventContext, provenance: Provenance) -> Addressed:
    """Finds the mentions and commands in the event's text. Only writers' commands count."""
    post, slug = ctx.event.post, ctx.slug
    if post is None:
        return Addressed()
    addressed = await _addressed_in(post.body, slug)
    if ctx.event.kind == "edited":
        return addressed.since(await _addressed_in(post.body_before_edit, slug))
    if addressed.commands and (post.kind == "issue" or not await ctx.by_writer()):
        addressed = replace(addressed, commands=())
    return replace(addressed, mentioned=addressed.mentioned | provenance.mentions)


async def _addressed_in(body: str, slug: str) -> Addressed:
    return await offloaded(lambda: addressed_in(body, slug), body)


async def without_people(ctx: EventContext, crew: Crew, addressed: Addressed) -> Addressed:
    """If a person with write access has an agent's handle as login, `@handle` means them."""
    names = addressed.mentioned & {n for each in crew.members for n in names_of(each.definition)}
    roles = await asyncio.gather(*map(ctx.role, names))
    people = {name for name, role in zip(names, roles, strict=True) if is_writer(role)}
    return replace(addressed, mentioned=addressed.mentioned - people)


async def _with_near_misses(
    ctx: EventContext, crew: Crew, addressed: Addressed, judged: dict[str, Candidate | Miss]
) -> dict[str, Miss]:
    """Gives a better reason to each agent that the text almost calls."""
    names = {name for each in crew.members for name in names_of(each.definition)}
    reasons = await offloaded(
        lambda: near_misses(ctx.event, ctx.slug, addressed, names), text_of(ctx.event)
    )
    return {
        member.handle: with_near_miss(miss, member.definition, reasons)
        for member in crew.members
        if isinstance(miss := judged.get(member.handle), Miss)
    }


async def start_agents(
    ctx: EventContext, crew: Crew, provenance: Provenance, addressed: Addressed
) -> list[Decision]:
    event, opener, actor = ctx.event, provenance.opener, provenance.actor
    situation = Situation(
        event,
        ctx.bot_login,
        addressed,
        acting_agent=actor.agent if actor else None,
        opening_agent=opener.agent if opener else None,
        is_clean_review=provenance.is_clean_review,
    )
    judge = Judge(ctx, crew, situation, provenance)
    judged = await judge.all(only=FOLLOW_UPS if ctx.is_deferred else None)
    judged |= await _with_near_misses(ctx, crew, addressed, judged)
    candidates = [handle for handle, each in judged.items() if isinstance(each, Candidate)]
    if event.kind == "assigned" and event.subject == ctx.bot_login and len(candidates) > 1:
        choices = " or ".join(f"`/crew assign {handle}`" for handle in candidates)
        await ctx.reply("which", f"Which agent should take this? Reply {choices}.")
        judged.update(dict.fromkeys(candidates, AMBIGUOUS))
    recorder = DecisionRecorder(ctx.lifecycle, crew.policy, ctx.delivery.id, event, ctx.item.number)
    return await ctx.db.write(recorder.record, judged, opener)
