"""The system prompt, and the first message of a session."""

import asyncio
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from repocrew.context.rendering import prose, show_item
from repocrew.context.session import SessionContext
from repocrew.extensions.base import Extension
from repocrew.llm.tokens import BYTES_PER_TOKEN
from repocrew.review.diff import mark_read, pull_diff
from repocrew.sessions import budget
from repocrew.sessions.prompts.briefing import briefing
from repocrew.sessions.prompts.coding_notes import coding_notes
from repocrew.sessions.transcripts.steps import Prompt
from repocrew.settings import tighter_limit
from repocrew.store.database import now
from repocrew.text.incoming import DATA_TAG, as_data, visible_code
from repocrew.text.outgoing import clip_middle
from repocrew.text.plural import plural
from repocrew.tools.items import labels_allowed

# This applies if the window is not known. It is about 30,000 tokens, which most models take.
DIFF_BYTES = 120_000
MAX_DIFF_BYTES = 400_000
MAX_NAMED_FILES = 100


@cache
def _guidance(name: str) -> str:
    return (
        (files("repocrew.sessions.prompts") / "guidance" / f"{name}.md").read_text("utf-8").strip()
    )


@dataclass(frozen=True)
class PromptFrame:
    """All of a first prompt but the diff, which goes between `item` and `task`."""

    system: str
    item: str
    task: str

    def around(self, diff: str, more_instructions: str = "") -> Prompt:
        user = joined(self.item, diff, self.task)
        return Prompt(system=joined(self.system, more_instructions), user=user)


async def first_prompt(
    ctx: SessionContext, tools: Collection[str], extensions: Sequence[Extension], window: int | None
) -> Prompt:
    frame, diff = await asyncio.gather(
        prompt_frame(ctx, tools, extensions, ctx.crew.files.instructions), _diff(ctx, tools, window)
    )
    return frame.around(diff)


async def prompt_frame(
    ctx: SessionContext,
    tools: Collection[str],
    extensions: Sequence[Extension],
    rules: str,
    max_item_bytes: int = sys.maxsize,
) -> PromptFrame:
    guidance = [ctx.agent.kind, *(["commits"] if "commit" in tools else [])]
    supplied = [await each.instructions() for each in extensions]
    item = ctx.session.origin.event.item
    shown = clip_middle(await show_item(item, ctx.progress.pull), max_item_bytes) if item else ""
    (background, task), notes = await asyncio.gather(briefing(ctx), coding_notes(ctx, tools))
    additions = [await each.on_prompt(task) for each in extensions]
    return PromptFrame(
        system=joined(await system_prompt(ctx, guidance, rules), *supplied),
        item=joined(f"Today is {now():%Y-%m-%d}.", shown),
        task=joined(*notes, *background, *_limits(ctx, tools), task, *additions),
    )


def joined(*parts: str) -> str:
    return "\n\n".join(part.strip() for part in parts if part.strip())


async def system_prompt(ctx: SessionContext, guidance: Sequence[str], rules: str) -> str:
    agent, repository = ctx.agent, ctx.session.repository.full_name
    own = agent.instructions_for(await prose(ctx.session.origin.task))
    return joined(
        _guidance("common").format(name=agent.handle, repository=repository, tag=DATA_TAG),
        *map(_guidance, guidance),
        rules and f"# The repository's instructions\n\n{rules}",
        own and f"# Your instructions\n\n{own}",
    )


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
    page = await asyncio.to_thread(diff.page, room_for_diff(ctx, window))
    # A plain rename has no patch, and nothing to read.
    to_read = [file for file in diff.files if file.patch or file.status != "renamed"]
    ctx.progress.unread_files = [file.path for file in to_read]
    mark_read(ctx, page.shown)
    if not (unread := ctx.progress.unread_files):
        return as_data("diff", page.text)
    names = clip_middle(visible_code("\n".join(unread[:MAX_NAMED_FILES])), 6_000)
    advice = " Read those that matter with `get_diff`." if "get_diff" in tools else ""
    files = plural(len(unread), "changed file is", "changed files are")
    return joined(
        as_data("diff", page.text),
        f"{files} not shown whole.{advice}",
        as_data("files not shown", names),
    )


def room_for_diff(ctx: SessionContext, window: int | None) -> int:
    room = min(window * BYTES_PER_TOKEN // 2, MAX_DIFF_BYTES) if window else DIFF_BYTES
    return int(tighter_limit(room, budget.max_tokens(ctx) * BYTES_PER_TOKEN // 2))
