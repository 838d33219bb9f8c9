"""The transcript is the state: what a session does next follows from its steps alone."""

from collections import Counter
from collections.abc import Collection, Iterable

from repocrew.agents.toolset import EDITING
from repocrew.llm.answer import Answer, Call
from repocrew.llm.messages import ChatMessage
from repocrew.sessions.transcripts.message_history import MessageHistory
from repocrew.sessions.transcripts.steps import (
    Asked,
    Compaction,
    Decided,
    Message,
    OwnCall,
    Prompt,
    Result,
    ReviewFindings,
    ReviewPlan,
    SideCall,
    Started,
    Step,
    Stop,
    Turn,
    Window,
)


class Transcript:
    def __init__(self, steps: Iterable[Step] = (), name: str = "") -> None:
        """The main conversation has no `name`. Its transcript holds those of the others."""
        self.name = name
        self._conversations: dict[str, Transcript] = {}
        self.review_plans: list[ReviewPlan] = []
        self.checked_reviews: dict[str, ReviewFindings] = {}
        self.length = 0
        self.prompt: Prompt | None = None
        self.window: int | None = None
        self.results: dict[str, Result] = {}
        self.own_calls: dict[str, Call] = {}
        self.side_calls: dict[str, SideCall] = {}
        self.started: set[str] = set()
        # The calls that a person has been asked to approve.
        self.asked: set[str] = set()
        self.decided: set[str] = set()
        # The model's answer, if nothing has been said to it since.
        self.last_answer: Answer | None = None
        # The id of every call so far, whether or not it has a result.
        self.call_ids: set[str] = set()
        # How much of the next request the model should find in its cache.
        self.cached_tokens = 0
        self._history = MessageHistory()
        self._edited: set[str] = set()
        self._begin_instruction()
        for step in steps:
            self.add(step)

    def _begin_instruction(self) -> None:
        """Resets what counts afresh when a finished session is continued."""
        self.turns = 0
        # The model that gave the last answer, which may be a fallback.
        self.model: str | None = None
        # How often the model has been sent a `Message`, by its reason.
        self.told: Counter[str] = Counter()
        # The names of the tools whose calls a person has rejected.
        self.rejected: set[str] = set()
        self._posted: list[list[str]] = []
        self.stop: Stop | None = None

    def conversation(self, name: str) -> "Transcript":
        if name not in self._conversations:
            self._conversations[name] = Transcript(name=name)
        return self._conversations[name]

    def add(self, step: Step) -> None:
        self.length += 1
        match step:
            case _ if step.conversation != self.name:
                self.conversation(step.conversation).add(step)
            case Prompt():
                self.prompt = step
                self._history.open(step)
            case Turn():
                self._add_answer(step.answer)
            case Message():
                self._add_message(step)
            case Result():
                self._add_result(step)
            case Compaction():
                self.cached_tokens = 0
                self._history.compact(step)
            case _:
                self._add_bookkeeping(step)

    def _add_bookkeeping(self, step: Step) -> None:
        """The model sees none of these steps."""
        match step:
            case SideCall():
                self.side_calls[step.key] = step
            case OwnCall():
                self.own_calls[step.call.id] = step.call
                self.call_ids.add(step.call.id)
            case Started():
                self.started.add(step.call_id)
            case Asked():
                self.asked.add(step.call_id)
            case Decided():
                self.decided.add(step.approval_id)
            case Window():
                self.window = step.tokens
            case ReviewPlan():
                self.review_plans.append(step)
            case ReviewFindings():
                self.checked_reviews[step.call_id] = step
            case Stop():
                self.stop = step

    def _add_answer(self, answer: Answer) -> None:
        self.turns += 1
        self.last_answer, self.model = answer, answer.model
        self.call_ids.update(call.id for call in answer.calls)
        uses_cache = answer.cached_tokens or answer.cache_write_tokens
        self.cached_tokens = answer.prompt_tokens if uses_cache else 0
        if not answer.problem:
            self.told.pop("broken_call", None)  # Only broken calls in a row end a session.
        self._history.add_answer(answer)

    def _add_message(self, message: Message) -> None:
        self.last_answer = None
        self._history.add_user_text(message.text)
        if message.reason == "instruction":
            self._begin_instruction()
        else:
            self.told[message.reason] += 1

    def _add_result(self, result: Result) -> None:
        self.results[result.call_id] = result
        if result.outcome == "rejected":
            self.rejected.add(result.name)
        if result.outcome == "done" and self.last_answer:
            for call in self.last_answer.calls:
                if call.id == result.call_id:
                    self._note_effect(call)
        self._history.add_result(result.call_id, result.text)

    def _note_effect(self, call: Call) -> None:
        if call.name in EDITING:
            paths = (call.arguments.get(name) for name in ("path", "new_path"))
            self._edited.update(path for path in paths if isinstance(path, str))
        elif call.name in {"post_comment", "reply_to_thread"}:
            self._posted.append(str(call.arguments.get("body")).split())

    def has_posted(self, text: str) -> bool:
        """Whether the model has posted these very words since its last instruction."""
        return text.split() in self._posted

    @property
    def reply_was_rejected(self) -> bool:
        return bool(self.rejected & {"post_comment", "submit_review"})

    @property
    def tools_run(self) -> set[str]:
        """The names of the tools that have had a successful call."""
        return {result.name for result in self.results.values() if result.outcome == "done"}

    @property
    def next_call(self) -> Call | None:
        calls = self.last_answer.calls if self.last_answer else ()
        return next((call for call in calls if call.id not in self.results), None)

    @property
    def tokens(self) -> int:
        """About the size of `messages()`."""
        return self._history.tokens

    def messages(self) -> list[ChatMessage]:
        return self._history.messages()

    def plan_compaction(
        self, window: int, tool_tokens: int, uncommitted: Collection[str]
    ) -> Compaction | None:
        """`uncommitted` adds the files that commands or delegates have changed."""
        edited = sorted({*self._edited, *uncommitted})
        return self._history.plan_compaction(window, tool_tokens, edited)
