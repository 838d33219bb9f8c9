"""Checking and decoding what GitHub delivers."""

import hmac
import json
from collections.abc import Iterable
from typing import Any
from urllib.parse import parse_qs


class BadPayload(ValueError):
    pass


def verify_signature(body: bytes, signature: str | None, secrets: Iterable[str]) -> bool:
    """Whether `X-Hub-Signature-256` was made with one of the secrets. An empty one never counts."""
    if not signature or not signature.isascii():
        return False
    return any(
        hmac.compare_digest(signature, "sha256=" + hmac.digest(key.encode(), body, "sha256").hex())
        for key in secrets
        if key
    )


def decode_payload(body: bytes, content_type: str) -> dict[str, Any]:
    """The event, from a JSON or a form-encoded delivery."""
    text = body.decode(errors="replace")
    if content_type.lower().startswith("application/x-www-form-urlencoded"):
        text = parse_qs(text).get("payload", [""])[0]
    try:
        payload = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadPayload(f"The payload is not JSON: {error}") from error
    if not isinstance(payload, dict):
        raise BadPayload("The payload is not a JSON object")
    return payload
