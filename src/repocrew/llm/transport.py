"""One exchange with a model's endpoint, streamed or not, through its vendor's SDK."""

import os
import ssl
from collections.abc import AsyncIterable, Iterator
from typing import Any

import aiohttp
import httpx2

from repocrew import network
from repocrew.llm.connector import Connector, ProtocolName
from repocrew.llm.encoding import decode, well_formed
from repocrew.llm.error_responses import error_for_status, error_in, without_secrets
from repocrew.llm.errors import ModelError, ModelRefused, ModelUnavailable, UnfinishedStream
from repocrew.llm.http import ResponseTooLarge, connector_headers, http_client, is_event_stream
from repocrew.llm.messages import Json
from repocrew.llm.protocols import ASSEMBLERS, StreamAssembler
from repocrew.llm.sdks import VendorSdk
from repocrew.text.plural import plural

_BROKEN_CONNECTION = (aiohttp.ClientError, OSError, httpx2.HTTPError, httpx2.InvalidURL)
# A stream can open with this many events before the model has written anything.
_PREAMBLE_EVENTS = 2


class Transport:
    def __init__(self, sdk: VendorSdk, *, allow_private: bool, use_proxy: bool) -> None:
        self._sdk = sdk
        http = http_client(allow_private=allow_private, use_proxy=use_proxy)
        self._client = sdk.client(http_client=http)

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
        previous = connector_headers.set(connector.request_headers(protocol))
        try:
            async with await self._open(url, body, silence_seconds) as stream:
                if is_event_stream(stream.response):
                    return await self._assemble(connector, stream, ASSEMBLERS[protocol]())
                return _read_unstreamed(connector, await stream.response.aread())
        except (self._sdk.error_type, ResponseTooLarge, *_BROKEN_CONNECTION) as error:
            if (response := getattr(error, "response", None)) is not None:
                details = getattr(error, "body", None)
                raise error_for_status(
                    connector, response.status_code, details, response.headers
                ) from None
            raise _connection_failure(connector, error, silence_seconds) from None
        finally:
            connector_headers.reset(previous)

    async def _open(self, url: str, body: bytes | None, silence_seconds: float) -> Any:
        given = {"cast_to": object, "stream": True, "stream_cls": self._sdk.stream_type}
        options = {"timeout": silence_seconds or None}
        if body is None:
            return await self._client.get(url, options=options, **given)
        return await self._client.post(url, content=body, options=options, **given)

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
        except self._sdk.error_type as raised:
            if (details := getattr(raised, "body", None)) is None:
                raise
            error = error_in(connector, {"error": details})
        except ValueError:
            # An unreadable event is a broken stream, unless the answer was already finished, as
            # with a gateway's own `[DONE]`. The check below tells the two apart.
            if not received:
                raise
        if error and received <= _PREAMBLE_EVENTS:
            raise error
        if error:
            # An endpoint that has begun to answer took the request, so another attempt may work.
            raise _billed(ModelUnavailable(str(error)) if type(error) is ModelRefused else error)
        if received and not assembler.finished:
            raise UnfinishedStream(f"{connector.label} broke off its answer.")
        response: Json = well_formed(assembler.response())
        return response


def _read_unstreamed(connector: Connector, data: bytes) -> Json:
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
                message = f"{connector.label} did not answer within {plural(silence, 'second')}."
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
