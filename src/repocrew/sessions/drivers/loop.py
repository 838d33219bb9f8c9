"""The agent loop: reads the transcript, and takes the next step."""

from collections.abc import Sequence
from dataclasses import dataclass

from repocrew.agents.toolset import COMMITTING
from repocrew.context.session import SessionContext
from repocrew.extensions.base import Extension, Stopped
from repocrew.llm.answer import Answer
from repocrew.sessions import steering
from repocrew.sessions.closing import leaves_work_pending
from repocrew.sessions.drivers import answer_checks
from repocrew.sessions.gate import Gate
from repocrew.sessions.model_caller import ModelCaller
from repocrew.sessions.prompts.first_prompt import first_prompt
from repocrew.sessions.transcripts.journal import Journal
from repocrew.sessions.transcripts.steps import Message, Stop
from repocrew.text.lists import short_list
from repocrew.workspace.display import escaped

EMPTY_ANSWER = "Your answer was empty. Call a tool, or give your final answer."
STILL_PENDING = (
    "You are ending with work that is not committed, so nobody will see it: {work}. If you meant "
    "to commit it, do so now. Either way, give your whole final answer again, since only the last "
    "one is posted."
)


@dataclass
class ModelLoop:
    ctx: SessionContext
    journal: Journal
    gate: Gate
    model: ModelCaller
    extensions: Sequence[Extension]

    async def advance(self) -> None:
        transcript = self.journal.transcript
        answer = transcript.last_answer
        if answer:
            await steering.withdraw_answered(self.ctx, self.journal)
        if transcript.prompt is None:
            window = await self.model.window()
            prompt = await first_prompt(self.ctx, self.gate.tools, self.extensions, window)
            await self.journal.record(prompt)
        elif answer and (call := transcript.next_call):
            await self.gate.run_call(call, turn=answer.calls)
        elif answer and (not answer.calls or self._review_is_in()):
            await self._conclude(answer)
        else:
            await steering.pass_on_mentions(self.ctx, self.journal)
            await self.model.take_turn([tool.declaration for tool in self.gate.tools.values()])

    async def interrupted(self, reason: str) -> str:
        return reason

    def _review_is_in(self) -> bool:
        return self.ctx.agent.kind == "review" and self.ctx.progress.reviewed

    async def _conclude(self, answer: Answer) -> None:
        progress, told = self.ctx.progress, self.journal.transcript.told
        if correction := self._correction(answer) or self._question_about_edits():
            await self.journal.record(correction)
            return
        text = answer.text
        if self._would_post_as_review(answer):
            text = answer_checks.review_in_text(answer, self.journal.transcript)
        for extension in self.extensions:
            if reason := await extension.before_stop(text, told["sent_on"]):
                await self.journal.record(Message(text=reason, reason="sent_on"))
                return
        reason = "The review is in." if self._review_is_in() else "The agent finished."
        if told["last_turn"]:
            progress.note("It was told to finish, as its budget allowed no further turn.")
        if answer.cut_short and not answer.calls:
            progress.incomplete, reason = True, "The model endpoint cut the answer short."
        await self.journal.record(Stop(conclusion="success", reason=reason, answer=text))

    def _correction(self, answer: Answer) -> Message | None:
        """What to tell a model that stopped without answering. Raises if it does so again."""
        transcript = self.journal.transcript
        if correction := answer_checks.correction_for_broken_call(answer, transcript):
            return correction
        if not (answer.text or self._has_acted()):
            if not transcript.told["empty_answer"]:
                return Message(text=EMPTY_ANSWER, reason="empty_answer")
            if self.ctx.session.origin.event.is_unattended:
                return None  # Such a run may have nothing to say.
            raise Stopped("failure", "The model stopped without an answer.")
        if self._would_post_as_review(answer) and "submit_review" in self.gate.tools:
            return answer_checks.request_to_submit(transcript)
        return None

    def _question_about_edits(self) -> Message | None:
        transcript, edits = self.journal.transcript, self.ctx.workspace.edits
        if transcript.told["pending_edits"] or transcript.told["last_turn"]:
            return None
        # After a person's rejection, the model is right to leave its edits uncommitted.
        if transcript.rejected & COMMITTING or not leaves_work_pending(self.ctx, self.gate):
            return None
        work = f"pending edits to {escaped(short_list(edits))}" if edits else "a pending merge"
        return Message(text=STILL_PENDING.format(work=work), reason="pending_edits")

    def _would_post_as_review(self, answer: Answer) -> bool:
        ctx, progress = self.ctx, self.ctx.progress
        has_replied = progress.reviewed or progress.last_reply or ctx.session.answers_a_caller
        if has_replied or self.journal.transcript.reply_was_rejected:
            return False
        return bool(answer.text) and ctx.answers_with_review

    def _has_acted(self) -> bool:
        tools_run = self.journal.transcript.tools_run
        return any(tool.writes for name, tool in self.gate.tools.items() if name in tools_run)
