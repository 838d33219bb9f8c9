"""One exchange with a model's endpoint, streamed or not, through its vendor's SDK."""

import os
import ssl
from collections.abc import AsyncIterable, Iterator
from typing import TYPE_CHECKING, Any

import aiohttp
import httpx2

from repocrew import network
from repocrew.llm.connector import Connector, ProtocolName
from repocrew.llm.encoding import decode, well_formed
from repocrew.llm.errors import ModelError, ModelUnavailable
from repocrew.llm.failures import error_in, failure, without_secrets
from repocrew.llm.http import ResponseTooLarge, is_event_stream
from repocrew.llm.messages import Json
from repocrew.llm.protocols import FORMATS, StreamAssembler

if TYPE_CHECKING:
    from repocrew.llm.sdks.anthropic import AnthropicClient
    from repocrew.llm.sdks.openai import OpenAIClient

_BROKEN_CONNECTION = (aiohttp.ClientError, OSError, httpx2.HTTPError, httpx2.InvalidURL)


class Transport:
    def __init__(self, client: "OpenAIClient | AnthropicClient") -> None:
        self._client = client

    async def close(self) -> None:
        await self._client.close()

    async def send(
        self,
        connector: Connector,
        protocol: ProtocolName,
        url: str,
        body: bytes | None,
        silence_seconds: float,
    ) -> Json:
        """Posts the body, or gets the URL if there is none. A stream is returned assembled."""
        headers = {name.title(): v for name, v in connector.request_headers(protocol).items()}
        try:
            async with await self._open(url, body, headers, silence_seconds) as stream:
                if is_event_stream(stream.response):
                    return await self._assemble(connector, stream, FORMATS[protocol].assembler())
                return _whole(connector, await stream.response.aread())
        except (self._client.error_type, ResponseTooLarge, *_BROKEN_CONNECTION) as error:
            if (response := getattr(error, "response", None)) is not None:
                details = getattr(error, "body", None)
                raise failure(connector, response.status_code, details, response.headers) from None
            raise _connection_failure(connector, error, silence_seconds) from None

    async def _open(self, url: str, body: bytes | None, headers: Json, silence: float) -> Any:
        client: Any = self._client  # The two SDKs have the same methods, but no common type.
        options = {"headers": {"Authorization": client.omit, **headers}, "timeout": silence or None}
        given = {"cast_to": object, "stream": True, "stream_cls": client.stream_type}
        if body is None:
            return await client.get(url, options=options, **given)
        return await client.post(url, content=body, options=options, **given)

    async def _assemble(
        self, connector: Connector, events: AsyncIterable[Json], assembler: StreamAssembler
    ) -> Json:
        received, error = 0, None
        try:
            async for event in events:
                if error := error_in(connector, event):
                    break
                assembler.add(event)
                received += 1
        except self._client.error_type as raised:
            if raised.body is None:
                raise
            error = error_in(connector, {"error": raised.body})
        if error:
            # The first two events only announce the answer.
            raise _billed(error) if received > 2 else error
        if received and not assembler.finished:
            raise _billed(ModelUnavailable(f"{connector.label} broke off its answer."))
        response: Json = well_formed(assembler.response())
        return response


def _whole(connector: Connector, data: bytes) -> Json:
    """The response of an endpoint that does not stream."""
    try:
        parsed = decode(data.decode("utf-8-sig", "replace").strip() or "{}")
    except ValueError:
        parsed = None
    if not isinstance(parsed, dict):
        raise ModelError(
            f"{connector.label} did not answer with a JSON object. Check its base_url."
        )
    if error := error_in(connector, parsed):
        raise error
    return parsed


def _billed(error: ModelError) -> ModelError:
    error.billed = True
    return error


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _connection_failure(connector: Connector, raised: Exception, silence: float) -> ModelError:
    causes = list(_causes(raised))
    unreachable = f"{connector.label} could not be reached"
    for error in causes:
        match error:
            case ResponseTooLarge():
                return ModelError(f"{connector.label} sent {error}.")
            case aiohttp.ClientHttpProxyError():
                # Its own text holds the proxy's address, with any password.
                return ModelUnavailable(f"{unreachable}: the proxy answered {error.status}.")
            case aiohttp.ConnectionTimeoutError():
                return ModelUnavailable(f"{unreachable}: the connection timed out.")
            case TimeoutError():
                message = f"{connector.label} did not answer within {silence:g} seconds."
                return _billed(ModelUnavailable(message))
    root = causes[-1]
    if isinstance(root, network.PrivateAddress):
        return ModelError(f"{connector.label} may not be used: {root}.")
    if isinstance(root, ConnectionError) and root.errno:
        reason = os.strerror(root.errno)
    else:
        reason = without_secrets(connector, str(root)) or type(root).__name__
    kind = ModelError if isinstance(root, ssl.SSLCertVerificationError) else ModelUnavailable
    result = kind(f"{unreachable}: {reason}")
    never_sent = any(isinstance(each, aiohttp.ClientConnectorError) for each in causes)
    return result if never_sent else _billed(result)
