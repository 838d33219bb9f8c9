"""One call to one model: sent again until the model answers, or cannot be expected to."""

import re
import time
from collections.abc import Awaitable, Callable, Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from aiolimiter import AsyncLimiter
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_random_exponential

from repocrew.llm import prices
from repocrew.llm.answer import Answer, read_answer
from repocrew.llm.backoff import SharedBackoff
from repocrew.llm.completion import CompletionRequest, reported
from repocrew.llm.connector import Connector, ProtocolName
from repocrew.llm.encoding import encode
from repocrew.llm.errors import (
    ContextTooLong,
    ModelBusy,
    ModelError,
    ModelRefused,
    ModelUnavailable,
    UnfinishedStream,
)
from repocrew.llm.messages import Json, without_reasoning
from repocrew.llm.protocols import FORMATS
from repocrew.llm.quirks import Quirks
from repocrew.llm.tokens import BYTES_PER_TOKEN

if TYPE_CHECKING:
    from repocrew.llm.transport import Transport

# An endpoint that is unreachable or silent gets this many attempts. A busy one is waited for.
ATTEMPTS = 4
_MAX_ADAPTATIONS = 10
_NEEDS_RESPONSES = re.compile(r"/responses\b|responses api|use responses", re.IGNORECASE)
_REFUSES_REASONING = re.compile(r"signature|encrypted|thinking|reasoning", re.IGNORECASE)


class CallObserver:
    """Observes a call. A session uses it to record spending and update its status."""

    async def on_request(self, model: str, estimated_tokens: int) -> None:
        """A request is about to be sent. Unless it is refused, the vendor will charge for it."""

    async def on_refused(self) -> None:
        """The last request cost nothing."""

    async def on_wait(self, model: str, error: ModelUnavailable) -> None:
        """The call has to wait before its next request."""

    async def on_fallback(self, failed: str, error: ModelError, following: str) -> None:
        """The call moves on to another model."""


@dataclass
class ModelState:
    """What all calls to one model of one connector share."""

    quirks: Quirks
    backoff: SharedBackoff
    limiter: AsyncLimiter | None


@dataclass
class ModelCall:
    connector: Connector
    request: CompletionRequest
    state: ModelState
    transport_for: Callable[[ProtocolName], Awaitable["Transport"]]
    observer: CallObserver
    ids_in_use: Set[str]
    _broken_attempts: int = 0
    _unfinished_streams: int = 0
    _dropped_reasoning: bool = False

    async def answer(self, deadline: float) -> Answer:
        """`deadline` ends the waiting, on the monotonic clock. It never cuts an answer short."""
        backoff = self.state.backoff
        growing = wait_random_exponential(
            backoff.first_pause, backoff.longest_pause, min=backoff.first_pause / 2
        )

        def pause(attempt: RetryCallState) -> float:
            return max(growing(attempt), getattr(_error_of(attempt), "retry_after", None) or 0)

        def gives_up(attempt: RetryCallState) -> bool:
            if isinstance(_error_of(attempt), ModelBusy):
                return time.monotonic() + attempt.upcoming_sleep > deadline
            self._broken_attempts += 1
            return self._broken_attempts >= ATTEMPTS

        async def announce(attempt: RetryCallState) -> None:
            await self.observer.on_wait(self.request.model, _error_of(attempt))

        retrying = AsyncRetrying(
            retry=retry_if_exception_type(ModelUnavailable),
            wait=pause,
            stop=gives_up,
            before_sleep=announce,
            reraise=True,
        )
        return await retrying(self._attempt, deadline)

    async def _attempt(self, deadline: float) -> Answer:
        backoff = self.state.backoff
        if backoff.error and backoff.seconds_left():
            await self.observer.on_wait(self.request.model, backoff.error)
        await backoff.wait_for_turn(deadline)
        started = time.monotonic()
        try:
            answer = await self._send_and_adapt()
        except ModelBusy as error:
            backoff.failed(error, started)
            raise
        except (ModelRefused, ContextTooLong):
            backoff.answered(started)
            raise
        backoff.answered(started)
        return answer

    async def _send_and_adapt(self) -> Answer:
        """Changes the request for as long as the model's refusals say how."""
        quirks, adaptations = self.state.quirks, 0
        known = quirks.unsupported
        # Some endpoints never mark the end of a stream, so the last attempt asks for none.
        avoided = {"stream"} if self._unfinished_streams == ATTEMPTS - 1 else set()
        while True:
            protocol, sent = quirks.protocol, quirks.applied_to(self.request)
            try:
                answer = await self._send(
                    protocol, replace(sent, unsupported=sent.unsupported | avoided)
                )
            except UnfinishedStream:
                self._unfinished_streams += 1
                raise
            except ModelRefused as refusal:
                adaptations += 1
                if adaptations > _MAX_ADAPTATIONS or not self._adapt(protocol, sent, refusal):
                    # Dropping features did not help, so later calls may use them again.
                    quirks.unsupported = known
                    raise
            else:
                quirks.unsupported |= avoided
                return answer

    def _adapt(self, protocol: ProtocolName, sent: CompletionRequest, error: ModelRefused) -> bool:
        """Returns whether something was changed that makes another request worthwhile."""
        quirks = self.state.quirks
        if protocol == "chat" and _NEEDS_RESPONSES.search(error.reason):
            if self.connector.protocol:
                advice = f"{error} Set the connector's protocol to responses."
                raise ModelRefused(advice, error.status, error.reason, ("protocol",))
            quirks.protocol = "responses"
            return True
        if error.status in (404, 405):
            # A gateway suggested a protocol that it does not serve, so later calls go back.
            quirks.protocol = self.connector.spoken_protocol
        if error.status not in (200, 400, 422, 500, 501):
            return False
        if quirks.learn(sent, error.reason):
            return True
        # Signed reasoning goes stale when the history before it, or the account, has changed.
        plain = list(map(without_reasoning, sent.messages))
        if _REFUSES_REASONING.search(error.reason) and plain != list(sent.messages):
            self.request, self._dropped_reasoning = replace(self.request, messages=plain), True
            return True
        return False

    async def _send(self, protocol: ProtocolName, request: CompletionRequest) -> Answer:
        connector, model, wire = self.connector, request.model, FORMATS[protocol]
        transport = await self.transport_for(protocol)
        url = connector.completion_url(protocol, model)
        with _bad_shape_as_error(f"The messages are not well formed for the {protocol} protocol."):
            body = encode(wire.body(request))
        if self.state.limiter:
            await self.state.limiter.acquire()
        await self.observer.on_request(model, len(body) // BYTES_PER_TOKEN)
        try:
            with _bad_shape_as_error(self._wrong_protocol(protocol)):
                response = await transport.send(
                    connector, protocol, url, body, connector.timeout_seconds
                )
                if (completion := wire.read(response, model)) is None:
                    raise self._no_answer(protocol, response)
                answer = read_answer(completion, request, len(body), self.ids_in_use)
        except ModelError as error:
            if not error.billed:
                await self.observer.on_refused()
            raise
        cents = prices.reported_cents(response.get("usage"))
        if cents is None:
            cents = prices.cost_cents(connector, model, answer.usage)
        return answer.model_copy(
            update={"cost_cents": cents, "dropped_reasoning": self._dropped_reasoning}
        )

    def _no_answer(self, protocol: ProtocolName, response: Json) -> ModelError:
        """An empty answer is worth waiting out, but one in another protocol is not."""
        own_key = FORMATS[protocol].ANSWER_KEY
        other_keys = {wire.ANSWER_KEY for wire in FORMATS.values()} - {own_key}
        is_unrecognised = response and not response.keys() & {own_key, "id", "usage"}
        if is_unrecognised or any(map(response.get, other_keys)):
            return ModelError(self._wrong_protocol(protocol))
        error = ModelBusy(f"{self.connector.label} answered without a message.")
        error.billed = bool(reported(response, "usage.prompt_tokens", "usage.input_tokens"))
        return error

    def _wrong_protocol(self, protocol: ProtocolName) -> str:
        return (
            f"{self.connector.label} did not answer in the {protocol} protocol. "
            "Check its protocol and base_url."
        )


@contextmanager
def _bad_shape_as_error(message: str) -> Iterator[None]:
    """An endpoint, or a Python agent, can put JSON of any shape where a message belongs."""
    try:
        yield
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise ModelError(message) from error


def _error_of(attempt: RetryCallState) -> ModelUnavailable:
    error = attempt.outcome and attempt.outcome.exception()
    assert isinstance(error, ModelUnavailable)
    return error
