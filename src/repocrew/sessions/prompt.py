"""The system prompt, and the first message of a session."""

import asyncio
from collections.abc import Collection, Sequence
from functools import cache
from importlib.resources import files

from repocrew.context.rendering import prose, show_item
from repocrew.context.session import SessionContext
from repocrew.extensions.base import Extension
from repocrew.llm.context import BYTES_PER_TOKEN
from repocrew.review.diff import mark_read, pull_diff
from repocrew.sessions.briefing import briefing
from repocrew.sessions.steps import Prompt
from repocrew.settings import tighter_limit
from repocrew.store.database import now
from repocrew.text.incoming import DATA_TAG, as_data, visible_code
from repocrew.text.outgoing import clip_middle
from repocrew.tools.items import labels_allowed

# Where the window is not known: about 30,000 tokens, which nearly every model takes.
DIFF_BYTES = 120_000
MAX_DIFF_BYTES = 400_000
MAX_NAMED_FILES = 100


@cache
def _guidance(name: str) -> str:
    return (files("repocrew.sessions") / "guidance" / f"{name}.md").read_text("utf-8").strip()


async def first_prompt(
    ctx: SessionContext, tools: Collection[str], extensions: Sequence[Extension], window: int | None
) -> Prompt:
    supplied = [await each.instructions() for each in extensions]
    system = _joined(*await _system(ctx, tools), *supplied)
    item = ctx.session.origin.event.item
    shown = await show_item(item, ctx.progress.pull) if item else ""
    (background, task), diff = await asyncio.gather(briefing(ctx), _diff(ctx, tools, window))
    user = _joined(
        f"Today is {now():%Y-%m-%d}.", shown, diff, *background, *_limits(ctx, tools), task
    )
    additions = [await each.on_prompt(task) for each in extensions]
    return Prompt(system=system, user=_joined(user, *additions))


def _joined(*parts: str) -> str:
    return "\n\n".join(part.strip() for part in parts if part.strip())


async def _system(ctx: SessionContext, tools: Collection[str]) -> list[str]:
    agent, repository = ctx.agent, ctx.session.repository.full_name
    parts = [
        _guidance("common").format(name=agent.handle, repository=repository, tag=DATA_TAG),
        _guidance(agent.kind),
    ]
    if "commit" in tools:
        parts.append(_guidance("commits"))
    if rules := ctx.crew.files.instructions:
        parts.append(f"# The repository's instructions\n\n{rules}")
    if own := agent.instructions_for(await prose(ctx.session.origin.task)):
        parts.append(f"# Your instructions\n\n{own}")
    return parts


def _limits(ctx: SessionContext, tools: Collection[str]) -> list[str]:
    """The gate enforces these. Saying them saves the model a wasted call."""
    limits = []
    if ctx.restricted:
        labels = ", ".join(labels_allowed(ctx)) if {"label", "update_issue"} & {*tools} else ""
        limits.append(
            "An outsider started this session: you may read, and reply on this item"
            + (f", and add only these labels: {labels}." if labels else ", and nothing else.")
        )
    if ctx.progress.pull and ctx.progress.pull.from_fork and "commit" in ctx.agent.granted_tools:
        limits.append("This pull request is from a fork, so you cannot commit. Suggest changes.")
    if "run_command" in ctx.agent.granted_tools and ctx.commands_off:
        limits.append("Commands are off here, so say that you have run nothing.")
    return limits


async def _diff(ctx: SessionContext, tools: Collection[str], window: int | None) -> str:
    if ctx.progress.pull is None:
        return ""
    diff = await pull_diff(ctx)
    page = await asyncio.to_thread(diff.page, _room_for_diff(ctx, window))
    # A plain rename has no patch, and nothing to read.
    to_read = [file for file in diff.files if file.patch or file.status != "renamed"]
    ctx.progress.unread_files = [file.path for file in to_read]
    mark_read(ctx, page.shown)
    if not (unread := ctx.progress.unread_files):
        return as_data("diff", page.text)
    names = clip_middle(visible_code("\n".join(unread[:MAX_NAMED_FILES])), 6_000)
    advice = " Read those that matter with `get_diff`." if "get_diff" in tools else ""
    return _joined(
        as_data("diff", page.text),
        f"{len(unread)} changed files are not shown whole.{advice}",
        as_data("files not shown", names),
    )


def _room_for_diff(ctx: SessionContext, window: int | None) -> int:
    room = min(window * BYTES_PER_TOKEN // 2, MAX_DIFF_BYTES) if window else DIFF_BYTES
    tokens = tighter_limit(ctx.agent.max_tokens, ctx.policy.token_budget_per_session)
    return int(tighter_limit(room, tokens * BYTES_PER_TOKEN // 2))
