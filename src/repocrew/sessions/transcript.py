"""The transcript is the state: what a session does next follows from its steps alone."""

from collections import Counter
from collections.abc import Iterable

from repocrew.llm.answer import Answer, Call
from repocrew.llm.context import Json, estimate_tokens
from repocrew.sessions.steps import (
    Aside,
    Decided,
    Message,
    OwnCall,
    Prompt,
    Result,
    Started,
    Step,
    Stop,
    Turn,
    Window,
)

NOT_RUN = "Not run: the session ended first."


class Transcript:
    def __init__(self, steps: Iterable[Step] = ()) -> None:
        self.length = 0
        # About the size of `messages()`, kept up so that no turn has to measure them all.
        self.tokens = 0
        self.prompt: Prompt | None = None
        self.window: int | None = None
        self.results: dict[str, Result] = {}
        self.own_calls: dict[str, Call] = {}
        self.asides: dict[str, Aside] = {}
        self.started: set[str] = set()
        self.decided: set[str] = set()
        self._conversation: list[Turn | Message] = []
        self._begin_instruction()
        for step in steps:
            self.add(step)

    def _begin_instruction(self) -> None:
        """Resets what counts afresh when a finished session is continued."""
        self.turns = 0
        self.told: Counter[str] = Counter()
        self.rejected: set[str] = set()
        self.stop: Stop | None = None

    def add(self, step: Step) -> None:
        self.length += 1
        self.tokens += estimate_tokens(self._said_in(step))
        match step:
            case Prompt():
                self.prompt = step
            case Turn() | Message():
                self._converse(step)
            case Aside():
                self.asides[step.key] = step
            case OwnCall():
                self.own_calls[step.call.id] = step.call
            case Started():
                self.started.add(step.call_id)
            case Result():
                self.results[step.call_id] = step
                self.rejected |= {step.name} if step.outcome == "rejected" else set()
            case Decided():
                self.decided.add(step.approval_id)
            case Window():
                self.window = step.tokens
            case Stop():
                self.stop = step

    def _said_in(self, step: Step) -> object:
        match step:
            case Prompt():
                return [step.system, step.user]
            case Turn():
                return step.answer.message
            case Message():
                return step.text
            case Result() if step.call_id not in self.own_calls:
                return [step.call_id, step.text]
        return []

    def _converse(self, step: Turn | Message) -> None:
        self._conversation.append(step)
        if isinstance(step, Turn):
            self.turns += 1
        elif step.reason == "instruction":
            self._begin_instruction()
        else:
            self.told[step.reason] += 1

    @property
    def last_answer(self) -> Answer | None:
        """The model's answer, if nothing has been said to it since."""
        last = self._conversation[-1] if self._conversation else None
        return last.answer if isinstance(last, Turn) else None

    @property
    def next_call(self) -> Call | None:
        calls = self.last_answer.calls if self.last_answer else ()
        return next((call for call in calls if call.id not in self.results), None)

    def messages(self) -> list[Json]:
        assert self.prompt
        messages: list[Json] = [
            {"role": "system", "content": self.prompt.system},
            {"role": "user", "content": self.prompt.user},
        ]
        for step in self._conversation:
            if isinstance(step, Turn):
                messages += [step.answer.message, *map(self._result_message, step.answer.calls)]
            elif messages[-1]["role"] == "user":
                # Some chat templates insist that the roles alternate.
                messages[-1]["content"] += f"\n\n{step.text}"
            else:
                messages.append({"role": "user", "content": step.text})
        return messages

    def _result_message(self, call: Call) -> Json:
        result = self.results.get(call.id)
        text = result.text if result else NOT_RUN
        return {"role": "tool", "tool_call_id": call.id, "content": text}
