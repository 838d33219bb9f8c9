"""The transcript is the state: what a session does next follows from its steps alone."""

from collections import Counter
from collections.abc import Iterable, Set

from repocrew.llm.answer import Answer, Call
from repocrew.llm.context import Json, estimate_tokens
from repocrew.llm.encoding import Repeated
from repocrew.sessions.steps import (
    Decided,
    Message,
    OwnCall,
    Prompt,
    Result,
    SideCall,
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
        self.side_calls: dict[str, SideCall] = {}
        self.started: set[str] = set()
        self.decided: set[str] = set()
        # The model's answer, if nothing has been said to it since.
        self.last_answer: Answer | None = None
        self._opening: tuple[Json, Json] | None = None
        # The messages after the prompt, and where each call's result stands among them.
        self._said: list[Json] = []
        self._result_places: dict[str, int] = {}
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
                self._open(step)
            case Turn():
                self._hear(step.answer)
            case Message():
                self._tell(step)
            case Result():
                self._settle(step)
            case _:
                self._note(step)

    def _note(self, step: Step) -> None:
        """Of these, the model sees nothing."""
        match step:
            case SideCall():
                self.side_calls[step.key] = step
            case OwnCall():
                self.own_calls[step.call.id] = step.call
            case Started():
                self.started.add(step.call_id)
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

    def _open(self, prompt: Prompt) -> None:
        self.prompt = prompt
        self._opening = (
            Repeated(role="system", content=prompt.system),
            Repeated(role="user", content=prompt.user),
        )

    def _hear(self, answer: Answer) -> None:
        self.turns += 1
        self.last_answer = answer
        self._said.append(Repeated(answer.message))
        for call in answer.calls:
            self._result_places[call.id] = len(self._said)
            self._said.append(self._result_message(call.id))

    def _tell(self, message: Message) -> None:
        self.last_answer = None
        if self._said and self._said[-1]["role"] == "user":
            self._said[-1] = _continued(self._said[-1], message.text)
        else:
            self._said.append(Repeated(role="user", content=message.text))
        if message.reason == "instruction":
            self._begin_instruction()
        else:
            self.told[message.reason] += 1

    def _settle(self, result: Result) -> None:
        self.results[result.call_id] = result
        if result.outcome == "rejected":
            self.rejected.add(result.name)
        if (place := self._result_places.get(result.call_id)) is not None:
            self._said[place] = self._result_message(result.call_id)

    @property
    def call_ids(self) -> Set[str]:
        """Of every call so far, whether or not it has a result."""
        return self._result_places.keys() | self.own_calls.keys()

    @property
    def next_call(self) -> Call | None:
        calls = self.last_answer.calls if self.last_answer else ()
        return next((call for call in calls if call.id not in self.results), None)

    def messages(self) -> list[Json]:
        assert self._opening
        system, user = self._opening
        if self._said and self._said[0]["role"] == "user":
            return [system, _continued(user, self._said[0]["content"]), *self._said[1:]]
        return [system, user, *self._said]

    def _result_message(self, call_id: str) -> Json:
        result = self.results.get(call_id)
        text = result.text if result else NOT_RUN
        return Repeated(role="tool", tool_call_id=call_id, content=text)


def _continued(message: Json, text: str) -> Json:
    """Some chat templates insist that the roles alternate."""
    return Repeated(message, content=f"{message['content']}\n\n{text}")
