import hmac
from urllib.parse import urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repocrew.github import BadPayload, read_event, verify_signature

BODY = '{"title": "café & more"}'.encode()
FORM = "application/x-www-form-urlencoded"


def sign(secret, algorithm="sha256"):
    return f"{algorithm}={hmac.new(secret.encode(), BODY, algorithm).hexdigest()}"


@pytest.mark.parametrize("secret", ["new", "öld"])
def test_either_secret_of_a_rotation_counts(secret):
    assert verify_signature(BODY, sign(secret), ["new", "öld"])
    assert not verify_signature(BODY + b" ", sign(secret), ["new", "öld"])


@pytest.mark.parametrize("signature", [None, "", "\udcff", sign("x"), sign(""), sign("a", "sha1")])
def test_anything_else_does_not(signature):
    assert not verify_signature(BODY, signature, ["a", ""])


@given(st.text())
def test_odd_headers_never_raise(text):
    assert not verify_signature(BODY, f"sha256={text}", ["a"])


def decode_payload(body, content_type):
    named = {"X-GitHub-Event": "issues", "X-GitHub-Delivery": "1"}
    return read_event({"Content-Type": content_type, **named}, body).data


def test_json_and_forms_decode_alike():
    form = urlencode({"payload": BODY}).encode()
    expected = {"title": "café & more"}
    assert decode_payload(BODY, "application/json") == expected
    assert decode_payload(form, f"{FORM}; charset=utf-8") == expected


@pytest.mark.parametrize(
    ("body", "content_type"),
    [(b"", ""), (b"[]", ""), (b"\xff", ""), (b"[" * 10**5, ""), (b"other=1", FORM)],
    ids=["empty", "list", "binary", "deep", "form"],
)
def test_what_is_no_event_is_refused(body, content_type):
    with pytest.raises(BadPayload):
        decode_payload(body, content_type)
