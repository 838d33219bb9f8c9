"""Requests to a server's API. A failure is explained, and ends the command."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from repocrew.cli.terminal import fail

if TYPE_CHECKING:
    import httpx2

Json = dict[str, Any]

LARGEST_PAGE = 1000
# This must exceed the server's stream heartbeat and its retries of a GitHub request.
TIMEOUT_SECONDS = 120


def url_path(*segments: object) -> str:
    """Build a URL path, escaping each argument so that it stays one segment."""
    return "".join("/" + quote(str(each), safe="").replace(".", "%2E") for each in segments)


def call_api(method: str, path: str, body: Json | bytes | None = None, **query: Any) -> Json:
    content = json.dumps(body) if isinstance(body, dict) else body
    with _response(method, path, content=content, params=_given(query)) as response:
        try:
            answer: Json = json.loads(response.read() or "{}")
        except ValueError:
            fail("The answer is not JSON. Is REPOCREW_URL a repocrew server?")
    return answer


def fetch_list(name: str, limit: int | None = None, **query: Any) -> list[Json]:
    """Fetch the first `limit` entries of a list, or all of them, following its pages."""
    found: list[Json] = []
    cursor = None
    while True:
        size = min(limit - len(found), LARGEST_PAGE) if limit else LARGEST_PAGE
        page = call_api("GET", f"/{name}", limit=size, cursor=cursor, **query)
        found += page[name]
        if not (cursor := page["next"]) or len(found) == limit:
            return found


def events(path: str) -> Iterator[tuple[str, Json]]:
    """Yield the name and data of each server-sent event."""
    name = ""
    with _response("GET", path, headers={"Accept": "text/event-stream"}) as response:
        for line in response.iter_lines():
            field, _, value = line.partition(": ")
            if field == "event":
                name = value
            elif field == "data":
                yield name, json.loads(value)


@contextmanager
def _response(method: str, path: str, **options: Any) -> Iterator["httpx2.Response"]:
    import httpx2

    url, token = _server()
    try:
        with (
            httpx2.Client(headers={"Authorization": f"Bearer {token}"}) as http,
            http.stream(method, f"{url}/api/v1{path}", timeout=TIMEOUT_SECONDS, **options) as got,
        ):
            if not got.is_success:
                fail(*_reasons(got))
            yield got
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        fail(f"The server at REPOCREW_URL ({url}) cannot be reached: {error}")


def _reasons(response: "httpx2.Response") -> list[str]:
    if response.status_code == 401:
        return ["The server does not accept this REPOCREW_ADMIN_TOKEN."]
    try:
        body = json.loads(response.read())
        return [f"{each['field']}: {each['message']}" for each in body["fields"]] or [body["error"]]
    except (ValueError, KeyError, TypeError):
        return [f"The answer was {response.status_code}. Is REPOCREW_URL a repocrew server?"]


def _server() -> tuple[str, str]:
    from dotenv import dotenv_values

    try:
        saved = dotenv_values(".env", encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError):
        fail(".env cannot be read as UTF-8 text.")

    def setting(name: str) -> str:
        return (os.environ.get(name) or saved.get(name) or "").strip()

    if not (token := setting("REPOCREW_ADMIN_TOKEN")):
        fail("REPOCREW_ADMIN_TOKEN is not set, in the environment or in .env.")
    if not (token.isascii() and token.isprintable()):
        fail("REPOCREW_ADMIN_TOKEN must be one line of ASCII text.")
    url = setting("REPOCREW_URL") or f"http://127.0.0.1:{setting('PORT') or 3000}"
    return url.rstrip("/").removesuffix("/api/v1"), token


def _given(query: Json) -> Json:
    return {name: value for name, value in query.items() if value is not None}
