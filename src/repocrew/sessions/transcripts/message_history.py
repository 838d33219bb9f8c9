"""The messages that the model sees. They only grow at the end, except when they are compacted."""

from collections.abc import Collection

from repocrew.llm import compaction
from repocrew.llm.answer import Answer
from repocrew.llm.messages import ChatMessage, ToolMessage, without_reasoning
from repocrew.llm.tokens import BYTES_PER_TOKEN, estimate_tokens
from repocrew.sessions.transcripts.steps import Compaction, Prompt

NOT_RUN = "Not run: the session ended first."
# When even the newest turn has to be clipped, this much of the window is filled.
_FILL_WHEN_CLIPPING = 0.9


class MessageHistory:
    def __init__(self) -> None:
        # This running estimate of the size of `messages()` saves measuring them on each turn.
        self.tokens = 0
        self._opening: list[ChatMessage] = []
        self._summary: list[ChatMessage] = []
        self._turns: list[ChatMessage] = []
        self._dropped: list[ChatMessage] = []
        self._result_indexes: dict[str, int] = {}

    def messages(self) -> list[ChatMessage]:
        return [*self._opening, *self._summary, *self._turns]

    def open(self, prompt: Prompt) -> None:
        """Keeps an instruction that came first, as when a session that never began is continued."""
        user = "\n\n".join([prompt.user, *(each["content"] or "" for each in self._turns)])
        self._opening = [
            {"role": "system", "content": prompt.system},
            {"role": "user", "content": user},
        ]
        self._turns, self.tokens = [], estimate_tokens(self._opening)

    def add_answer(self, answer: Answer) -> None:
        if answer.dropped_reasoning:
            self._turns = list(map(without_reasoning, self._turns))
            self.tokens = estimate_tokens(self.messages())
        self._append(answer.to_message())
        for call in answer.calls:
            self._result_indexes[call.id] = len(self._turns)
            self._append({"role": "tool", "tool_call_id": call.id, "content": NOT_RUN})

    def add_result(self, call_id: str, text: str) -> None:
        if (index := self._result_indexes.pop(call_id, None)) is not None:
            message: ToolMessage = {"role": "tool", "tool_call_id": call_id, "content": text}
            self.tokens += estimate_tokens(message) - estimate_tokens(self._turns[index])
            self._turns[index] = message

    def add_user_text(self, text: str) -> None:
        """Joins the text to a preceding user message, as some models need roles to alternate."""
        messages = self._turns or self._opening
        if messages and messages[-1]["role"] == "user":
            messages[-1] = {"role": "user", "content": f"{messages[-1]['content']}\n\n{text}"}
            self.tokens += estimate_tokens(text)
        else:
            self._append({"role": "user", "content": text})

    def plan_compaction(
        self, window: int, tool_tokens: int, edited: Collection[str]
    ) -> Compaction | None:
        """The step that leaves about half of the window free. None if nothing can go."""
        summary_bytes = compaction.summary_bytes(window)
        fixed = tool_tokens + estimate_tokens(self._opening) + summary_bytes // BYTES_PER_TOKEN
        # A long first prompt can fill half of the window alone, yet some recent turns must stay.
        count = compaction.turns_to_drop(
            self._turns, max(window // 2 - fixed, (window - fixed) // 4)
        )
        dropped = [*self._dropped, *self._turns[:count]]
        summary = compaction.summarize(dropped, edited, summary_bytes) if dropped else ""
        kept = [*self._opening, *_as_messages(summary), *self._turns[count:]]
        clip_bytes = None
        if estimate_tokens(kept) + tool_tokens > window:
            room = int(window * _FILL_WHEN_CLIPPING) - tool_tokens
            clip_bytes = compaction.clip_length(kept, room)
        if not count and compaction.clipped(kept, clip_bytes) == kept:
            return None
        return Compaction(dropped=count, summary=summary, clip_bytes=clip_bytes)

    def compact(self, step: Compaction) -> None:
        self._dropped += self._turns[: step.dropped]
        self._opening = compaction.clipped(self._opening, step.clip_bytes)
        self._summary = compaction.clipped(_as_messages(step.summary), step.clip_bytes)
        self._turns = compaction.clipped(self._turns[step.dropped :], step.clip_bytes)
        self._result_indexes.clear()
        self.tokens = estimate_tokens(self.messages())

    def _append(self, message: ChatMessage) -> None:
        self._turns.append(message)
        self.tokens += estimate_tokens(message)


def _as_messages(summary: str) -> list[ChatMessage]:
    return [{"role": "user", "content": summary}] if summary else []
