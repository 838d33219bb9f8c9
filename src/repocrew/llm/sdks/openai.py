"""OpenAI's SDK, for Chat Completions and Responses."""

import httpx2
import openai

from repocrew.llm.http import DEFAULT_HEADERS


class OpenAIClient(openai.AsyncOpenAI):
    error_type = openai.APIError
    stream_type = openai.AsyncStream[object]
    omit = openai.omit

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        return dict(DEFAULT_HEADERS)


def client(http: httpx2.AsyncClient) -> OpenAIClient:
    """Every request brings its own address and key."""
    return OpenAIClient(
        api_key="unused",
        admin_api_key="",
        base_url="http://unused.invalid",
        http_client=http,
        max_retries=0,
    )
