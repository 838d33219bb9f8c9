"""Drives a review: its passes, the check of their findings, and the one review that people get.

A large change is split into passes at once, and a small one is reviewed in the main conversation.
A session with a written request always begins in the main conversation, since the request may be a
question. If the model then submits a review, passes cover the files that it has not read.
"""

import asyncio
from collections.abc import Sequence
from functools import partial

from repocrew.extensions.base import Stopped
from repocrew.llm.answer import Call
from repocrew.review import judging, pushes
from repocrew.review.checks import CheckedFinding, FindingCode
from repocrew.review.merging import CheckedReview, Submission
from repocrew.review.submission import only_answers
from repocrew.review.vetting import vet
from repocrew.sessions.drivers.conversations import (
    Conversations,
    final_arguments,
    run_concurrently,
    was_too_long,
)
from repocrew.sessions.drivers.loop import ModelLoop
from repocrew.sessions.drivers.review_passes import ReviewPasses
from repocrew.sessions.prompts.first_prompt import DIFF_BYTES
from repocrew.sessions.prompts.review_prompts import ByteLimits, judge_prompt
from repocrew.sessions.transcripts.steps import ReviewFindings, Stop
from repocrew.text.digest import digest
from repocrew.tools.reviews import ENDING_TOOLS

MAX_CHECK_TURNS = 15


class ReviewDriver:
    def __init__(self, loop: ModelLoop) -> None:
        self._loop = loop
        self._ctx = ctx = loop.ctx
        self._journal = loop.journal
        self._transcript = loop.journal.transcript
        self._conversations = Conversations(ctx, loop.journal, loop.gate.tools, loop.extensions)
        self._passes = ReviewPasses(loop, self._conversations)
        may_split = ctx.agent.kind == "review" and "submit_review" in loop.gate.tools
        self._has_passes = may_split and ctx.agent.review.effort != "quick"
        ctx.check_review = self._check_review

    async def advance(self) -> None:
        transcript = self._transcript
        if self._ctx.is_reviewing and transcript.prompt is None:
            await (self._review_in_passes() if self._passes.plans else self._begin())
            return
        window = transcript.window
        await self._loop.advance()
        is_first_prompt = self._ctx.is_reviewing and not self._ctx.progress.instruction
        if is_first_prompt and transcript.window != window and was_too_long(transcript):
            # Shortening the prompt would lose files, so it is made again for the real window.
            await self._prompt_main()

    async def interrupted(self, reason: str) -> str:
        return reason

    async def _begin(self) -> None:
        ctx = self._ctx
        await pushes.wait_for_quiet(ctx)
        if commit := await pushes.carry_over(ctx):
            reason = f"The diff is the same as at {commit[:7]}, so that review still holds."
            await self._journal.record(Stop(conclusion="success", reason=reason))
            return
        if self._has_passes and not (ctx.session.origin.task or ctx.progress.instruction):
            ctx.progress.unread_files = (await self._passes.prompts()).material.to_read
            if len((plan := await self._passes.new_plan()).passes) > 1:
                await self._journal.record(plan)
                return
        await self._prompt_main()

    async def _prompt_main(self) -> None:
        prompts = await self._passes.prompts()
        await self._journal.record(await prompts.for_whole_change(passes_follow=self._has_passes))

    async def _review_in_passes(self) -> None:
        call_id = f"review-{self._ctx.progress.instruction}"
        if call_id not in self._transcript.checked_reviews:
            submissions = await self._passes.run()
            if not any(submissions):
                raise self._passes.first_failure()
            review = await self._vet([each or Submission() for each in submissions])
            if self._has_more_to_do():
                await self._journal.record(await (await self._passes.prompts()).for_wrap_up(review))
                return
            await self._journal.record(ReviewFindings(call_id=call_id, **dict(review)))
        await self._submit(call_id, self._transcript.checked_reviews[call_id])

    def _has_more_to_do(self) -> bool:
        """Passes only read, so an agent that can do more, or has a Stop hook, goes on."""
        tools = self._loop.gate.tools
        acts = {name for name, tool in tools.items() if tool.traits.effect != "read"}
        return bool(acts - {"submit_review", "post_comment"} or self._ctx.agent.hooks_for("Stop"))

    async def _submit(self, call_id: str, review: CheckedReview) -> None:
        """Submits through the gate, so that hooks and approvals see what is posted."""
        arguments = review.model_dump(mode="json", include={"body", "event", "resolved"})
        arguments["comments"] = [each.model_dump(mode="json") for each in review.findings[:1000]]
        call = Call(id=call_id, name="submit_review", arguments=arguments)
        result = await self._loop.gate.run_own_call(call)
        if result.outcome == "error":
            raise Stopped("failure", f"The review was not posted. {result.text}")
        reason = "The review is in." if result.outcome == "done" else result.text
        await self._journal.record(Stop(conclusion="success", reason=reason))

    async def _check_review(self, own: Submission) -> CheckedReview:
        """The result is stored, so what a person approves is what is posted."""
        call_id = self._ctx.call_id
        if call_id not in self._transcript.checked_reviews:
            if call_id in self._transcript.asked:
                # An older release has asked a person to approve this review, so add nothing to it.
                return await vet(self._ctx, [own])
            runs_passes = self._has_passes and not only_answers(self._ctx)
            others = await self._passes.run() if runs_passes else []
            review = await self._vet([own, *(each or Submission() for each in others)])
            if not (others or own.comments):
                return review
            await self._journal.record(ReviewFindings(call_id=call_id, **dict(review)))
        return self._transcript.checked_reviews[call_id]

    async def _vet(self, submissions: Sequence[Submission]) -> CheckedReview:
        is_quick = self._ctx.agent.review.effort == "quick"
        return await vet(self._ctx, submissions, None if is_quick else self._refute)

    async def _refute(self, findings: Sequence[CheckedFinding], code: FindingCode) -> None:
        limits, final_tool = ByteLimits.of(await self._loop.model.window()), ENDING_TOOLS["check"]

        async def check(batch: Sequence[CheckedFinding], text: str) -> None:
            paths = list(dict.fromkeys(each.finding.path for each in batch))
            prompt = partial(judge_prompt, self._ctx, text, paths, limits)
            # The name is a digest of the findings, so stored verdicts never apply to other ones.
            name = f"check {digest(text)[:6]}"
            transcript = await self._conversations.run(
                name, prompt, final_tool, max_turns=MAX_CHECK_TURNS
            )
            if (arguments := final_arguments(transcript, final_tool)) is not None:
                judging.apply_verdicts(batch, arguments["verdicts"])
            else:
                self._ctx.progress.note("The check of findings gave no verdict, so all were kept.")

        room = min(limits.request // 3, DIFF_BYTES)
        batches = await asyncio.to_thread(list, judging.batches(findings, code, room))
        await run_concurrently(check(*each) for each in batches)
