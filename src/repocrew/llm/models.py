"""The one door to every model."""

import asyncio
import importlib
import random
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

from aiolimiter import AsyncLimiter
from cachetools import LRUCache

from repocrew.llm.answer import Answer, read_answer
from repocrew.llm.connector import Connector
from repocrew.llm.context import Json
from repocrew.llm.encoding import encode
from repocrew.llm.errors import ModelError, ModelRefused, ModelUnavailable
from repocrew.llm.quirks import Quirks

if TYPE_CHECKING:
    from repocrew.llm.transport import Transport

ATTEMPTS = 4
MAX_RETRY_AFTER_SECONDS = 120
_MAX_ADAPTATIONS = 7
_LIST_TIMEOUT_SECONDS = 10
_LIST_LIFETIME_SECONDS = 600
_FAILED_LIST_LIFETIME_SECONDS = 30


@dataclass
class _Endpoint:
    """What is remembered about one connector."""

    limiter: AsyncLimiter | None
    quirks: defaultdict[str, Quirks] = field(default_factory=lambda: defaultdict(Quirks))
    listed: list[str] = field(default_factory=list)
    list_expires: float = 0
    listing: asyncio.Lock = field(default_factory=asyncio.Lock)


class Models:
    """Built once, and closed at exit. `backoff_seconds` is the first pause, which then doubles."""

    def __init__(self, *, backoff_seconds: float = 0.5) -> None:
        self._backoff_seconds = backoff_seconds
        self._endpoints: LRUCache[tuple[object, ...], _Endpoint] = LRUCache(1024)
        self._transports: dict[bool, Transport] = {}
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
        messages: Sequence[Json],
        tools: Sequence[Json] = (),
        *,
        allow_private: bool,
        temperature: float | None = None,
        reasoning_effort: str | None = None,
        output_schema: Json | None = None,
        ids_in_use: Set[str] = frozenset(),
    ) -> Answer:
        """One turn, with messages and tools in OpenAI's form. Raises ModelError.

        No call gets one of `ids_in_use`, which can hold those of turns that were compacted away.
        """
        schema = {"name": "output", "schema": output_schema}
        optional = {
            "tools": list(tools) or None,
            "temperature": temperature,
            "reasoning_effort": reasoning_effort,
            "response_format": {"type": "json_schema", "json_schema": schema}
            if output_schema
            else None,
        }
        request: Json = {"model": model, "messages": list(messages)}
        request |= {name: value for name, value in optional.items() if value is not None}
        for failures in range(ATTEMPTS - 1):
            try:
                return await self._ask(connector, request, allow_private, ids_in_use)
            except ModelUnavailable as error:
                if (error.retry_after or 0) > MAX_RETRY_AFTER_SECONDS:
                    raise
                backoff = self._backoff_seconds * 2.0**failures * random.uniform(0.7, 1)
                await asyncio.sleep(max(backoff, error.retry_after or 0))
        return await self._ask(connector, request, allow_private, ids_in_use)

    async def resolve(
        self, connector: Connector, candidates: Sequence[str], *, hint: bool, allow_private: bool
    ) -> str:
        """The first of the candidates that the connector can serve.

        Hints that it does not know give way to its default. Other names are an error when they are
        outside its allowlist.
        """
        wanted = [name for name in candidates if name.lower() not in ("", "inherit")]
        default = (
            connector.default_model or connector.deployment or next(iter(connector.models), "")
        )
        for name in wanted:
            if alias := _spelling(name, connector.aliases):
                return connector.aliases[alias]
            if allowed := _spelling(name, connector.models or [default]):
                return allowed
            if connector.models:
                continue
            if not hint:
                return name
            if listed := _spelling(name, await self._listed(connector, allow_private)):
                return listed
        if wanted and not hint:
            raise ModelError(
                f"The connector '{connector.name}' does not allow the model {' or '.join(wanted)}. "
                f"It allows: {', '.join(connector.models)}."
            )
        if default:
            return connector.aliases.get(default, default)
        if len(served := await self._listed(connector, allow_private)) == 1:
            return served[0]
        raise ModelError(
            f"No model is chosen for the connector '{connector.name}'. "
            "Set its default_model, or REPOCREW_MODEL for the one from the environment."
        )

    async def _ask(
        self, connector: Connector, request: Json, allow_private: bool, ids_in_use: Set[str]
    ) -> Answer:
        """Adapts the request to the model's refusals."""
        transport, endpoint = await self._transport(allow_private), self._endpoint(connector)
        url, quirks = connector.chat_url(request["model"]), endpoint.quirks[request["model"]]
        adaptations = 0
        while True:
            if endpoint.limiter:
                await endpoint.limiter.acquire()
            body = quirks.applied_to(request)
            content = encode(body)
            try:
                completion = await transport.send(
                    connector, url, content, connector.timeout_seconds
                )
            except ModelRefused as refusal:
                adaptations += 1
                is_adaptable = refusal.status in (400, 422) and adaptations <= _MAX_ADAPTATIONS
                if not (is_adaptable and quirks.learn(body, refusal.reason)):
                    raise
            else:
                return read_answer(completion, request, len(content), connector, ids_in_use)

    async def _listed(self, connector: Connector, allow_private: bool) -> list[str]:
        """The endpoint's own list, which is empty if it gives none."""
        transport, endpoint = await self._transport(allow_private), self._endpoint(connector)
        async with endpoint.listing:
            if time.monotonic() >= endpoint.list_expires:
                url = connector.models_url()
                try:
                    listing = await transport.send(connector, url, None, _LIST_TIMEOUT_SECONDS)
                except ModelError:
                    endpoint.list_expires = time.monotonic() + _FAILED_LIST_LIFETIME_SECONDS
                else:
                    endpoint.listed = _model_ids(listing)
                    endpoint.list_expires = time.monotonic() + _LIST_LIFETIME_SECONDS
        return endpoint.listed

    async def _transport(self, allow_private: bool) -> "Transport":
        # A server that calls no model never loads the SDK, and loading it stalls no request.
        async with self._loading:
            if allow_private not in self._transports:
                module = await asyncio.to_thread(importlib.import_module, "repocrew.llm.transport")
                self._transports[allow_private] = module.Transport(allow_private=allow_private)
        return self._transports[allow_private]

    def _endpoint(self, connector: Connector) -> _Endpoint:
        rate = connector.requests_per_minute
        key = (connector.name, connector.base_url, rate, *connector.secrets())
        if key not in self._endpoints:
            # Evenly spaced: a bucket that starts full would let twice the rate through at first.
            self._endpoints[key] = _Endpoint(AsyncLimiter(1, 60 / rate) if rate else None)
        return self._endpoints[key]


def _spelling(name: str, known: Iterable[str]) -> str | None:
    """How the name is written among the known ones, whatever its case."""
    same = [other for other in known if other.lower() == name.lower()]
    return name if name in same else next(iter(same), None)


def _model_ids(listing: Json) -> list[str]:
    entries = listing["data"] if isinstance(listing.get("data"), list) else []
    # Gemini lists `models/NAME`, and is asked for `NAME`.
    return [
        str(e["id"]).removeprefix("models/") for e in entries if isinstance(e, dict) and "id" in e
    ]
