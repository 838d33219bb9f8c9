"""One request through the OpenAI SDK. The only module that imports it, which is slow to do."""

import asyncio
import os
import ssl
from collections.abc import AsyncIterator
from http.cookiejar import CookieJar, DefaultCookiePolicy

import aiohttp
import httpx2
import openai
from openai._vendor.httpx_aiohttp import AiohttpTransport
from pydantic_core import from_json

from repocrew import network
from repocrew.llm.connector import Connector
from repocrew.llm.context import Json
from repocrew.llm.errors import ModelError, ModelUnavailable
from repocrew.llm.failures import failure, without_secrets

MAX_RESPONSE_BYTES = 16 * 2**20
_CONNECT_SECONDS = 10


class Transport:
    """A pool of connections for any number of connectors, which share nothing else through it."""

    def __init__(self, *, allow_private: bool) -> None:
        session = aiohttp.ClientSession(
            connector=network.connector(allow_private=allow_private),
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        http_client = openai.DefaultAioHttpClient(
            # The session does the verifying; this context only saves loading the roots twice.
            transport=AiohttpTransport(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), client=session),
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
            event_hooks={"response": [_limit_size]},
            follow_redirects=False,
            trust_env=False,
        )
        # Every request brings its own address and key.
        self._client = _Client(
            api_key="unused",
            admin_api_key="",
            base_url="http://unused.invalid",
            http_client=http_client,
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
        )

    async def close(self) -> None:
        await self._client.close()

    async def send(
        self, connector: Connector, url: str, body: bytes | None, timeout: float
    ) -> Json:
        """Posts the body, or gets the URL if there is none."""
        endpoint = f"The model endpoint '{connector.name}'"
        try:
            async with asyncio.timeout(timeout or None):
                response = await self._request(connector, url, body)
        except openai.APIStatusError as error:
            headers = error.response.headers
            raise failure(connector, error.status_code, error.body, headers) from None
        except TimeoutError:
            raise ModelUnavailable(
                f"{endpoint} did not answer within {timeout:g} seconds."
            ) from None
        except (openai.APIConnectionError, aiohttp.ClientError, httpx2.InvalidURL) as error:
            raise _connection_failure(connector, error) from None
        except _Oversized:
            raise ModelError(f"{endpoint} sent more than {MAX_RESPONSE_BYTES >> 20} MB.") from None

        try:
            parsed = from_json(response.content, allow_inf_nan=False)
        except ValueError:
            parsed = None
        if not isinstance(parsed, dict):
            raise ModelError(f"{endpoint} did not answer with a JSON object. Check its base_url.")
        # Gateways report a failure upstream inside a 200 that they had already begun.
        match parsed:
            case {"choices": [{"error": {"code": int(status)}} as failed, *_]}:
                raise failure(connector, status, failed, {})
            case {"error": {"code": int(status)}}:
                raise failure(connector, status, parsed, {})
            case {"error": reported} if reported:
                raise failure(connector, response.status_code, parsed, {})
        return parsed

    async def _request(self, connector: Connector, url: str, body: bytes | None) -> httpx2.Response:
        """Skips the SDK's typed parameters and models, which cost more than all the rest."""
        given = {name.title(): value for name, value in connector.request_headers().items()}
        options: openai.RequestOptions = {"headers": {"Authorization": openai.omit, **given}}
        if body is None:
            return await self._client.get(url, cast_to=httpx2.Response, options=options)
        return await self._client.post(url, cast_to=httpx2.Response, content=body, options=options)


class _Client(openai.AsyncOpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """The SDK's own hold the organization, project and headers that the environment names."""
        return {
            "Accept": "application/json",
            "Accept-Encoding": "identity",
            "Content-Type": "application/json",
            "User-Agent": "repocrew",
        }


class _Oversized(openai.OpenAIError):
    """The SDK lets only its own errors through unchanged."""


class _LimitedStream(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        received = 0
        async for chunk in self._stream:
            received += len(chunk)
            if received > MAX_RESPONSE_BYTES:
                raise _Oversized
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


async def _limit_size(response: httpx2.Response) -> None:
    """A repository chooses its endpoint, which must not be able to fill the server's memory."""
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _LimitedStream(response.stream)
    response.headers.pop("content-encoding", None)  # None was asked for, so none is unpacked.


def _connection_failure(connector: Connector, error: BaseException) -> ModelError:
    while error.__cause__:
        error = error.__cause__
    endpoint = f"The model endpoint '{connector.name}'"
    if isinstance(error, network.PrivateAddress):
        return ModelError(f"{endpoint} may not be used: {error}.")
    if isinstance(error, ConnectionError) and error.errno:
        reason = os.strerror(error.errno)
    else:
        reason = without_secrets(connector, str(error)) or type(error).__name__
    kind = ModelError if isinstance(error, ssl.SSLCertVerificationError) else ModelUnavailable
    return kind(f"{endpoint} could not be reached: {reason}")
