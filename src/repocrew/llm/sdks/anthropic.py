"""Anthropic's SDK, for Messages."""

import anthropic
import httpx2

from repocrew.llm.http import DEFAULT_HEADERS


class AnthropicClient(anthropic.AsyncAnthropic):
    error_type = anthropic.APIError
    stream_type = anthropic.AsyncStream[object]
    omit = anthropic.omit

    @property
    def default_headers(self) -> dict[str, str | anthropic.Omit]:
        return dict(DEFAULT_HEADERS)


def client(http: httpx2.AsyncClient) -> AnthropicClient:
    """Every request brings its own address and key."""
    return AnthropicClient(
        api_key="unused",
        open_telemetry=False,
        base_url="http://unused.invalid",
        http_client=http,
        max_retries=0,
    )
