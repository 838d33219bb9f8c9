"""The vendors' SDKs, which make the requests and decode the streams. Each is slow to import.

They are given finished JSON and return plain JSON. Their typed methods cost more CPU than all the
rest of a model call, and expect more than compatible endpoints send.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

Vendor = Literal["openai", "anthropic"]

# These are placeholders: each request sets its own URL and key, and `ModelCall` does the retries.
_CLIENT_OPTIONS: dict[str, Any] = {
    "api_key": "unused",
    "base_url": "http://unused.invalid",
    "max_retries": 0,
}


@dataclass(frozen=True)
class VendorSdk:
    """The two SDKs have the same shape, but no common types."""

    client: Callable[..., Any]
    stream_type: type
    error_type: type[Exception]


def import_sdk(vendor: Vendor) -> VendorSdk:
    if vendor == "anthropic":
        import anthropic

        return VendorSdk(
            partial(anthropic.AsyncAnthropic, open_telemetry=False, **_CLIENT_OPTIONS),
            anthropic.AsyncStream[object],
            anthropic.APIError,
        )
    import openai

    return VendorSdk(
        partial(openai.AsyncOpenAI, **_CLIENT_OPTIONS), openai.AsyncStream[object], openai.APIError
    )
