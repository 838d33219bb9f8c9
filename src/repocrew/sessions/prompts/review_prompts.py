"""The prompts of a review: for its main conversation, its passes, and the check of findings."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from repocrew.context.rendering import show_item
from repocrew.context.rules import repository_rules, show_rules
from repocrew.context.session import SessionContext
from repocrew.extensions.base import Extension
from repocrew.llm.tokens import BYTES_PER_TOKEN, estimate_tokens
from repocrew.review.diff import mark_read
from repocrew.review.learning import learn_from_earlier_reviews
from repocrew.review.lessons import lessons_for
from repocrew.review.linked_issues import show_linked_issues
from repocrew.review.material import ReviewMaterial, gather_material
from repocrew.review.merging import CheckedReview
from repocrew.review.planning import CONCERNS, ReviewPass
from repocrew.sessions.prompts.first_prompt import (
    DIFF_BYTES,
    PromptFrame,
    joined,
    prompt_frame,
    room_for_diff,
    system_prompt,
)
from repocrew.sessions.transcripts.steps import Prompt
from repocrew.text.incoming import as_data, visible_code
from repocrew.text.outgoing import clip_middle
from repocrew.text.plural import plural
from repocrew.tools.tool import Tool

# A request is assumed to hold this much if the window is not known.
ASSUMED_REQUEST_BYTES = 400_000
# The first prompt leaves the rest of the window for what the model goes on to read.
FIRST_PROMPT_SHARE = 0.8
MAX_LIST_BYTES = 6_000

WILL_BE_CHECKED = (
    "Each finding is checked again before people see it, so report every defect that you have "
    "concrete grounds for, also if you could not confirm it fully."
)
NOT_CHECKED = "People see your findings as you write them, so drop any that you cannot confirm."


@dataclass(frozen=True)
class ByteLimits:
    """What the parts of a prompt may take, so that a small window still has room for the diff."""

    request: int

    @classmethod
    def of(cls, window: int | None) -> Self:
        return cls(window * BYTES_PER_TOKEN if window else ASSUMED_REQUEST_BYTES)

    @property
    def rules(self) -> int:
        return self.request // 6

    @property
    def item(self) -> int:
        return self.request // 10

    @property
    def file_list(self) -> int:
        return min(self.request // 24, MAX_LIST_BYTES)


@dataclass(frozen=True)
class ReviewPrompts:
    ctx: SessionContext
    frame: PromptFrame
    material: ReviewMaterial
    limits: ByteLimits
    # How many bytes of diff one prompt holds.
    room: int
    # How many bytes the rest of a request takes.
    overhead: int
    # The scoped rules and the lessons for all files together.
    guidance: str

    @classmethod
    async def prepare(
        cls,
        ctx: SessionContext,
        tools: Mapping[str, Tool],
        extensions: Sequence[Extension],
        window: int | None,
    ) -> Self:
        limits = ByteLimits.of(window)
        frame, material, issues, _ = await asyncio.gather(
            prompt_frame(ctx, tools, extensions, _general_rules(ctx, limits), limits.item),
            gather_material(ctx),
            show_linked_issues(ctx, min(limits.item, 20_000)),
            learn_from_earlier_reviews(ctx),
        )
        checked = NOT_CHECKED if ctx.agent.review.effort == "quick" else WILL_BE_CHECKED
        frame = replace(frame, item=joined(frame.item, issues), task=joined(checked, frame.task))
        guidance = await _path_guidance(ctx, list(material.files), limits)
        declarations = [tool.declaration for tool in tools.values()]
        fixed = [frame.system, frame.item, frame.task, guidance, declarations]
        overhead = estimate_tokens(fixed) * BYTES_PER_TOKEN + 2 * limits.file_list
        left = max(int(limits.request * FIRST_PROMPT_SHARE) - overhead, limits.request // 6)
        room = min(room_for_diff(ctx, window), left)
        # Models find less in a long prompt, so a large window gets no larger bundles.
        room = room if ctx.agent.review.effort == "quick" else min(room, DIFF_BYTES)
        return cls(ctx, frame, material, limits, room, overhead, guidance)

    async def for_whole_change(self, *, passes_follow: bool) -> Prompt:
        """As much of the diff as fits. It also notes which files that leaves unread."""
        ctx, material = self.ctx, self.material
        page = await asyncio.to_thread(material.page, list(material.files), self.room)
        ctx.progress.unread_files = material.to_read
        mark_read(ctx, page.shown)
        parts = [as_data("diff", page.text), self._usages(page.shown), self._skipped()]
        if unread := ctx.progress.unread_files:
            advice = "Read those that matter with `get_diff`."
            if passes_follow:
                advice = "If you submit a review, other passes review them."
            elif "get_diff" not in ctx.agent.granted_tools:
                advice = ""
            files = plural(len(unread), "changed file is", "changed files are")
            parts += [
                f"{files} not shown whole. {advice}",
                self._list("files not shown", unread),
            ]
        # The passes that follow get the rules of their own files.
        return await self._prompt(page.shown if passes_follow else list(material.files), parts)

    async def for_pass(self, review_pass: ReviewPass, room: int) -> Prompt:
        files = [path for path in review_pass.files if path in self.material.files]
        page = await asyncio.to_thread(self.material.page, files, room, review_pass.page)
        parts = [as_data("diff", page.text), self._usages(files), self._skipped()]
        if review_pass.pages > 1:
            parts.append(f"This is part {page.number} of {page.pages} of that file's diff.")
        others = [
            f"{f.path} ({f.status})" for p, f in self.material.files.items() if p not in files
        ]
        if others or review_pass.pages > 1:
            parts.append("Other passes review the rest, so report only on the diff that is shown.")
        if others:
            parts.append(self._list("other changed files", others))
        if concern := review_pass.concern:
            parts.append(f"This pass is about {concern} alone. Look for {CONCERNS[concern]}.")
        return await self._prompt(files, parts)

    async def for_wrap_up(self, review: CheckedReview) -> Prompt:
        found = "\n\n".join([review.body, *(each.text(exact=False) for each in review.findings)])
        parts = [
            "This change has been reviewed in several passes, with this result:",
            as_data("review", clip_middle(found, self.room), event=review.event),
            "Do not review it again. Do whatever else your instructions ask, then call "
            "`submit_review` with a summary. These findings are added to it for you.",
        ]
        return await self._prompt([], parts)

    async def _prompt(self, paths: Sequence[str], parts: Sequence[str]) -> Prompt:
        is_all = len(paths) == len(self.material.files)
        guidance = self.guidance if is_all else await _path_guidance(self.ctx, paths, self.limits)
        return self.frame.around(joined(*parts), guidance)

    def _usages(self, paths: Collection[str]) -> str:
        lines = [line for path in paths for line in self.material.usages.get(path, ())]
        return self._list("changed symbols, and where other files use their names", lines)

    def _skipped(self) -> str:
        lines = [f"{path} ({reason})" for path, reason in self.material.skipped.items()]
        return self._list("changed files that are not reviewed", lines)

    def _list(self, label: str, lines: Sequence[str]) -> str:
        text = clip_middle(visible_code("\n".join(lines[:1_000])), self.limits.file_list)
        return text and as_data(label, text)


async def judge_prompt(
    ctx: SessionContext, findings: str, paths: Sequence[str], limits: ByteLimits
) -> Prompt:
    system = await system_prompt(ctx, ["judge"], _general_rules(ctx, limits))
    item = clip_middle(await show_item(ctx.item, ctx.pull), limits.item)
    return Prompt(
        system=joined(system, await _path_guidance(ctx, paths, limits)),
        user=joined(item, findings, "Check each finding, then call `judge_findings`."),
    )


def _general_rules(ctx: SessionContext, limits: ByteLimits) -> str:
    return show_rules(ctx, ctx.crew.files.rules.general(reviewer=True), limits.rules)


async def _path_guidance(ctx: SessionContext, paths: Sequence[str], limits: ByteLimits) -> str:
    """The repository's rules for these paths, and the lessons that maintainers have taught."""
    rules, lessons = await asyncio.gather(repository_rules(ctx), lessons_for(ctx, paths))
    scoped = await asyncio.to_thread(rules.scoped, paths, reviewer=True) if rules.rules else []
    text = show_rules(ctx, scoped, limits.rules)
    return joined(text and f"# The repository's instructions for some paths\n\n{text}", lessons)
