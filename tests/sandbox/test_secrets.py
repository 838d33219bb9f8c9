import base64
import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repocrew.sandbox import BoundSecret, Egress
from repocrew.sandbox.secrets import Scrubber

SECRET = BoundSecret("TOKEN", 'real/"value+é 1234', ["api.example"])
EGRESS = Egress(["api.example", "Other.Example:8443", "[::1]:444"], secrets=[SECRET])


def basic(credentials):
    return "Basic " + base64.b64encode(credentials.encode()).decode()


@pytest.mark.parametrize(
    ("host", "port", "allowed"),
    [
        ("api.example", 443, True),
        ("API.example.", 443, True),
        ("other.example", 8443, True),
        ("::1", 444, True),
        ("api.example", 8443, False),
        ("other.example", 443, False),
        ("sub.api.example", 443, False),
        ("api.example.test", 443, False),
        ("user@api.example", 443, False),
        ("", 443, False),
    ],
)
def test_a_host_is_allowed_by_its_whole_name_and_port(host, port, allowed):
    assert EGRESS.allows(host, port) is allowed


def test_a_secret_is_swapped_only_for_its_hosts():
    headers = [("X-Key", SECRET.placeholder), ("Authorization", basic(f"u:{SECRET.placeholder}"))]
    swapped = [("X-Key", SECRET.value), ("Authorization", basic(f"u:{SECRET.value}"))]
    assert EGRESS.insert_secrets(headers, "api.example") == swapped
    assert EGRESS.insert_secrets(headers, "api.example", 8443) == headers
    assert EGRESS.insert_secrets(headers, "other.example", 8443) == headers


def test_a_stored_basic_token_is_swapped_whole():
    headers = {"Authorization": f"Basic {SECRET.placeholder}"}
    assert EGRESS.insert_secrets(headers, "api.example") == [
        ("Authorization", f"Basic {SECRET.value}")
    ]


def test_a_value_is_trimmed_and_never_shown():
    secret = BoundSecret("TOKEN", "from-a-file\r\n", [])
    assert secret.value == "from-a-file"
    assert "from-a-file" not in repr(secret)


@pytest.mark.parametrize("encode", [str, quote, lambda text: json.dumps(text)[1:-1]])
def test_echoes_are_scrubbed(encode):
    assert (
        EGRESS.scrubber.scrub(f"<{encode(SECRET.value)}>".encode())
        == f"<{SECRET.placeholder}>".encode()
    )


@pytest.mark.parametrize("user", ["", "a", "ab", "abc"])
def test_basic_credentials_are_scrubbed_whatever_the_user(user):
    before, after = EGRESS.scrubber.scrub(basic(f"{user}:{SECRET.value}").encode()).split(
        SECRET.placeholder.encode()
    )
    assert len(before) <= len("Basic ") + ((len(user) + 1) * 8 + 5) // 6
    assert len(after.rstrip(b"=")) <= 1


def all_at_once(stream):
    """Runs a stream that never really waits."""

    async def gather():
        return [chunk async for chunk in stream]

    with pytest.raises(StopIteration) as finished:
        gather().send(None)
    return finished.value.value


async def arriving(chunks):
    for chunk in chunks:
        yield chunk


@given(
    st.lists(st.text("xy", min_size=1, max_size=5), min_size=1, max_size=3),
    st.lists(st.text("xyz", max_size=6).map(str.encode), max_size=12),
)
def test_chunk_boundaries_change_nothing(values, chunks):
    scrubber = Scrubber([BoundSecret(value, value, []) for value in values])
    streamed = b"".join(all_at_once(scrubber.stream(arriving(chunks))))
    assert streamed == scrubber.scrub(b"".join(chunks))
    assert not any(value.encode() in streamed for value in values)


def test_an_event_is_passed_on_without_waiting_for_the_next():
    events = [b"data: 1\n\n", b"data: 2\n\n"]
    assert all_at_once(EGRESS.scrubber.stream(arriving(events))) == events
