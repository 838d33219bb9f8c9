"""Plans the passes of a review, runs them concurrently, and collects what they submitted."""

import asyncio
from collections import Counter

from repocrew.extensions.base import Stopped
from repocrew.llm.tokens import BYTES_PER_TOKEN
from repocrew.review.diff import mark_read
from repocrew.review.merging import Submission
from repocrew.review.planning import ReviewPass, affordable, plan_passes
from repocrew.sessions import budget
from repocrew.sessions.drivers.conversations import (
    Conversations,
    final_arguments,
    run_concurrently,
    was_too_long,
)
from repocrew.sessions.drivers.loop import ModelLoop
from repocrew.sessions.prompts.review_prompts import ReviewPrompts
from repocrew.sessions.transcripts.steps import Prompt, ReviewPlan, Window
from repocrew.sessions.transcripts.transcript import Transcript
from repocrew.text.plural import plural
from repocrew.tools.reviews import ENDING_TOOLS

_FINAL_TOOL = ENDING_TOOLS["pass"]


class ReviewPasses:
    def __init__(self, loop: ModelLoop, conversations: Conversations) -> None:
        self._loop = loop
        self._ctx = loop.ctx
        self._journal = loop.journal
        self._conversations = conversations
        self._prompts: dict[int | None, ReviewPrompts] = {}
        self._preparing = asyncio.Lock()

    @property
    def plans(self) -> list[ReviewPlan]:
        """There are several if the model's window has turned out smaller than was assumed."""
        plans = self._journal.transcript.review_plans
        return [plan for plan in plans if plan.instruction == self._ctx.progress.instruction]

    async def prompts(self) -> ReviewPrompts:
        loop, known_window = self._loop, self._journal.transcript.window
        async with self._preparing:
            if known_window not in self._prompts:
                self._prompts[known_window] = await ReviewPrompts.prepare(
                    self._ctx, loop.gate.tools, loop.extensions, await loop.model.window()
                )
        return self._prompts[known_window]

    async def new_plan(self) -> ReviewPlan:
        ctx, transcript, prompts = self._ctx, self._journal.transcript, await self.prompts()
        wanted = await asyncio.to_thread(
            plan_passes,
            prompts.material,
            set(ctx.progress.unread_files),
            thorough=ctx.agent.review.effort == "thorough",
            room=prompts.room,
        )
        budget_bytes = budget.max_tokens(ctx) * BYTES_PER_TOKEN or float("inf")
        passes = affordable(wanted, prompts.overhead, budget_bytes)
        if earlier := len(transcript.review_plans):
            passes = [
                p.model_copy(update={"name": f"{p.name}, plan {earlier + 1}"}) for p in passes
            ]
        return ReviewPlan(
            passes=tuple(passes),
            left_out=len(wanted) - len(passes),
            skipped=dict(prompts.material.skipped),
            room=prompts.room,
            window=transcript.window,
            instruction=ctx.progress.instruction,
        )

    async def run(self) -> list[Submission | None]:
        """What each pass submitted, or None for one that failed or was left out."""
        if not (self.plans or self._ctx.progress.unread_files or self._is_thorough):
            return []
        while True:
            if not self.plans or self.plans[-1].window != self._journal.transcript.window:
                if not ((plan := await self.new_plan()).passes or self.plans):
                    return []  # Only files without a patch are unread.
                await self._journal.record(plan)
            plan = self.plans[-1]
            await run_concurrently(self._run_pass(plan, each) for each in plan.passes)
            self._mark_read(plan)
            if not (window := self._smaller_window(plan)):
                return self._submissions()
            await self._journal.record(Window(tokens=window))

    def first_failure(self) -> Stopped:
        stop = next(
            filter(None, (self._transcript_of(each).stop for each in self.plans[-1].passes))
        )
        return Stopped(stop.conclusion, stop.reason)

    @property
    def _is_thorough(self) -> bool:
        return self._ctx.agent.review.effort == "thorough"

    async def _run_pass(self, plan: ReviewPlan, review_pass: ReviewPass) -> None:
        async def prompt() -> Prompt:
            return await (await self.prompts()).for_pass(review_pass, plan.room)

        await self._conversations.run(review_pass.name, prompt, _FINAL_TOOL, may_shorten=False)

    def _transcript_of(self, review_pass: ReviewPass) -> Transcript:
        return self._journal.conversation(review_pass.name).transcript

    def _submission(self, review_pass: ReviewPass) -> Submission | None:
        transcript = self._transcript_of(review_pass)
        if (arguments := final_arguments(transcript, _FINAL_TOOL)) is not None:
            return Submission.model_validate(arguments)
        # As in the main conversation, a plain answer counts as a review without findings.
        stop = transcript.stop
        return Submission(body=stop.answer) if stop and stop.conclusion == "success" else None

    def _mark_read(self, plan: ReviewPlan) -> None:
        """A file is read once the passes over all of its pages have submitted."""
        done = [each for each in plan.passes if not each.concern and self._submission(each)]
        pages = Counter(path for each in done for path in each.files)
        whole = [path for each in done for path in each.files if pages[path] == each.pages]
        mark_read(self._ctx, whole)

    def _smaller_window(self, plan: ReviewPlan) -> int | None:
        refused = filter(was_too_long, map(self._transcript_of, plan.passes))
        window = min((each.window or 0 for each in refused), default=0)
        return window if window and (plan.window is None or window < plan.window) else None

    def _submissions(self) -> list[Submission | None]:
        *earlier, last = self.plans
        progress = self._ctx.progress
        submissions = [self._submission(each) for each in last.passes]
        for review_pass, submission in zip(last.passes, submissions, strict=True):
            if submission is None and (stop := self._transcript_of(review_pass).stop):
                progress.note(f"The pass `{review_pass.name}` did not finish. {stop.reason}")
        if last.left_out:
            passes = plural(last.left_out, "further pass", "further passes")
            progress.note(f"The budget did not allow {passes}.")
            submissions.append(None)
        progress.incomplete |= not all(submissions)
        finished = (self._submission(each) for plan in earlier for each in plan.passes)
        return [*filter(None, finished), *submissions]
