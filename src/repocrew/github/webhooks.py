"""Verifies and decodes webhook deliveries."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

from gidgethub import BadRequest, ValidationFailure, sansio

FORM = "application/x-www-form-urlencoded"
_HEADER_VALUE = re.compile(r"[\w.:-]{1,100}", re.ASCII)


class BadPayload(ValueError):
    pass


def verify_signature(body: bytes, signature: str | None, secrets: Iterable[str]) -> bool:
    """Whether `X-Hub-Signature-256` was made with one of the secrets."""
    # gidgethub would accept SHA-1 and an empty secret, and raises TypeError for non-ASCII text.
    if not (signature and signature.startswith("sha256=") and signature.isascii()):
        return False
    for secret in filter(None, secrets):
        with suppress(ValidationFailure):
            sansio.validate_event(body, signature=signature, secret=secret)
            return True
    return False


def read_event(headers: Mapping[str, str], body: bytes) -> sansio.Event:
    """Decodes a JSON or form-encoded delivery whose signature has been verified."""
    is_form = headers.get("Content-Type", "").lower().startswith(FORM)
    checked = {"content-type": FORM if is_form else "application/json"}
    for name in ("X-GitHub-Event", "X-GitHub-Delivery"):
        if not _HEADER_VALUE.fullmatch(headers.get(name, "")):
            raise BadPayload(f"{name} is missing or malformed.")
        checked[name.lower()] = headers[name]
    try:
        # One invalid byte in a comment must not cost the whole delivery.
        event = sansio.Event.from_http(checked, body.decode(errors="replace").encode())
    except (BadRequest, RecursionError) as error:
        raise BadPayload(f"The payload is not JSON: {error.__cause__ or error}") from error
    if not isinstance(event.data, dict):
        raise BadPayload("The payload is not a JSON object")
    return event
