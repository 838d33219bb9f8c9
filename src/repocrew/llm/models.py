"""The entry point for every call to a model."""

import asyncio
import bisect
import importlib
import time
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, Self

from aiolimiter import AsyncLimiter
from cachetools import LRUCache

from repocrew.llm.answer import Answer
from repocrew.llm.backoff import SharedBackoff
from repocrew.llm.completion import CompletionRequest
from repocrew.llm.connector import Connector, ProtocolName
from repocrew.llm.errors import ContextTooLong, ModelBusy, ModelError
from repocrew.llm.messages import ChatMessage, Json, ToolDeclaration
from repocrew.llm.model_call import CallObserver, ModelCall, ModelState
from repocrew.llm.model_choice import fallback_chain
from repocrew.llm.quirks import Quirks
from repocrew.llm.sdks import Vendor, import_sdk

if TYPE_CHECKING:
    from repocrew.llm.transport import Transport

WAIT_SECONDS = 600
# How long a busy model is waited for at a time, if the agent names another to try.
_WAIT_BEFORE_FALLBACK_SECONDS = 20
_LIST_TIMEOUT_SECONDS = 10
_LIST_LIFETIME_SECONDS = 600
_FAILED_LIST_LIFETIME_SECONDS = 30


@dataclass
class _ConnectorState:
    limiter: AsyncLimiter | None
    models: LRUCache[str, ModelState] = field(default_factory=lambda: LRUCache(256))
    listed: list[str] = field(default_factory=list)
    list_expires: float = 0
    listing: asyncio.Lock = field(default_factory=asyncio.Lock)


class Models:
    """One instance serves the process. A call waits up to `wait_seconds` for a busy model."""

    def __init__(self, *, wait_seconds: float = WAIT_SECONDS) -> None:
        self._wait_seconds = wait_seconds
        self._connectors: LRUCache[tuple[object, ...], _ConnectorState] = LRUCache(1024)
        self._transports: dict[tuple[Vendor, bool, bool], Transport] = {}
        self._loading = asyncio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        while self._transports:
            await self._transports.popitem()[1].close()

    async def complete(
        self,
        connector: Connector,
        model: str,
        messages: Sequence[ChatMessage],
        tools: Sequence[ToolDeclaration] = (),
        *,
        allow_private: bool,
        use_proxy: bool = False,
        fallbacks: Sequence[str] = (),
        temperature: float | None = None,
        reasoning_effort: str | None = None,
        output_schema: Json | None = None,
        ids_in_use: Set[str] = frozenset(),
        observer: CallObserver | None = None,
    ) -> Answer:
        """One turn, from the model or else from the first fallback that works. Raises ModelError.

        No tool call gets an id from `ids_in_use`, which holds those of compacted turns too.
        """
        observer = observer or CallObserver()
        transport_for = partial(self._transport, allow_private, use_proxy)
        await transport_for(connector.spoken_protocol)  # Loading the SDK is no part of the wait.
        deadline = time.monotonic() + self._wait_seconds
        turn = min(_WAIT_BEFORE_FALLBACK_SECONDS, self._wait_seconds / 4)
        # Each model, with the time at which it may be asked. A busy one goes back in the queue.
        queue = [(0.0, name) for name in (model, *fallbacks)]
        while True:
            ready, name = queue.pop(0)
            request = CompletionRequest(
                name, messages, tools, temperature, reasoning_effort, output_schema
            )
            state = self._model_state(connector, name)
            call = ModelCall(connector, request, state, transport_for, observer, ids_in_use)
            end_of_turn = min(max(ready, time.monotonic()) + turn, deadline)
            try:
                return await call.answer(end_of_turn if queue else deadline)
            except ContextTooLong:
                raise
            except ModelError as error:
                if not queue:
                    raise
                if isinstance(error, ModelBusy):
                    ready = time.monotonic() + (error.retry_after or 0)
                    if ready < deadline:
                        bisect.insort(queue, (ready, name), key=itemgetter(0))
                if (following := queue[0][1]) != name:
                    await observer.on_fallback(name, error, following)

    async def resolve_chain(
        self,
        connector: Connector,
        candidates: Sequence[str],
        *,
        hint: bool,
        allow_private: bool,
        use_proxy: bool = False,
    ) -> list[str]:
        """The candidates that the connector can serve, best first, or else its default."""
        listed = partial(self._listed, connector, allow_private, use_proxy)
        return await fallback_chain(connector, candidates, hint, listed)

    async def _listed(
        self, connector: Connector, allow_private: bool, use_proxy: bool
    ) -> list[str]:
        """The endpoint's own list, which is empty if it gives none."""
        state, protocol = self._connector_state(connector), connector.spoken_protocol
        transport = await self._transport(allow_private, use_proxy, protocol)
        async with state.listing:
            if time.monotonic() >= state.list_expires:
                url = connector.models_url()
                try:
                    found = await transport.send(
                        connector, protocol, url, None, _LIST_TIMEOUT_SECONDS
                    )
                except (ModelError, ValueError):
                    state.list_expires = time.monotonic() + _FAILED_LIST_LIFETIME_SECONDS
                else:
                    state.listed = _model_ids(found)
                    state.list_expires = time.monotonic() + _LIST_LIFETIME_SECONDS
        return state.listed

    async def _transport(
        self, allow_private: bool, use_proxy: bool, protocol: ProtocolName
    ) -> "Transport":
        vendor: Vendor = "anthropic" if protocol == "anthropic" else "openai"
        key = (vendor, allow_private, use_proxy)
        if key not in self._transports:
            async with self._loading:
                if key not in self._transports:
                    self._transports[key] = await _open_transport(*key)
        return self._transports[key]

    def _connector_state(self, connector: Connector) -> _ConnectorState:
        rate = connector.requests_per_minute
        settings = (connector.base_url, connector.protocol, connector.context_window, rate)
        key = (connector.name, *settings, *connector.secrets())
        if key not in self._connectors:
            # Evenly spaced: a bucket that starts full would let twice the rate through at first.
            self._connectors[key] = _ConnectorState(AsyncLimiter(1, 60 / rate) if rate else None)
        return self._connectors[key]

    def _model_state(self, connector: Connector, model: str) -> ModelState:
        """Vendors limit each model by itself, so a busy one does not hold up its fallbacks."""
        state = self._connector_state(connector)
        if model not in state.models:
            backoff = SharedBackoff(self._wait_seconds)
            state.models[model] = ModelState(
                Quirks.expected_of(connector, model), backoff, state.limiter
            )
        return state.models[model]


async def _open_transport(vendor: Vendor, allow_private: bool, use_proxy: bool) -> "Transport":
    """The SDK and the price list are slow to import, so they load late and in a thread."""
    await asyncio.to_thread(importlib.import_module, "genai_prices.data")
    sdk = await asyncio.to_thread(import_sdk, vendor)
    from repocrew.llm.transport import Transport

    return Transport(sdk, allow_private=allow_private, use_proxy=use_proxy)


def _model_ids(listing: Json) -> list[str]:
    entries = listing["data"] if isinstance(listing.get("data"), list) else []
    # Gemini lists `models/NAME`, and is asked for `NAME`.
    return [
        str(e["id"]).removeprefix("models/") for e in entries if isinstance(e, dict) and "id" in e
    ]
