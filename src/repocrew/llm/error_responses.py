"""Sorts an endpoint's error responses by what can be done about them."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from repocrew.llm.connector import Connector
from repocrew.llm.encoding import decode
from repocrew.llm.errors import ContextTooLong, ModelBusy, ModelError, ModelRefused
from repocrew.llm.messages import Json
from repocrew.text.redaction import REDACTED, Redactor

_TOO_LONG = re.compile(
    r"context[_ ](?:length|size|window|limit)|(?:prompt|input) is too long|too many tokens"
    r"|input token count|maximum (?:model|prompt) length|reduce the length|model token limit",
    re.IGNORECASE,
)
# The request exceeds the account's tokens a minute, so it would be refused however long it waited.
_OVER_RATE_LIMIT = re.compile(r"request too large", re.IGNORECASE)
_WINDOW = re.compile(
    r"(?:context (?:length|size|window)|(?:model|prompt) length|tokens allowed|n_ctx"
    r"|token limit|\): limit)(?: is| of| only|[:= (])*+(\d[\d,]{2,10})|> (\d{3,9}) maximum",
    re.IGNORECASE,
)
# This leaves out "exceeded your current quota", which Gemini also says of a per-minute limit.
_NO_CREDIT = re.compile(
    r"insufficient[_ ](?:quota|balance|credit|funds)|credit balance|exceeded_current_quota"
    r"|billing_(?:error|hard_limit|not_active)|(?:out of|no|more) credits?\b"
    r"|credit_balance|(?:spend|usage)_limit_(?:reached|exceeded)|api usage limits",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(
    r"api[_ -]key (?:is )?(?:not valid|invalid)|(?:invalid|valid) api[_ -]key", re.I
)
_UNKNOWN_MODEL = re.compile(
    r"model_not_found|(?:invalid|unknown|not a valid) model|model.{0,80}(?:not found|not exist)",
    re.IGNORECASE,
)
_CANNOT_STREAM = re.compile(r"with stream\b|\bstream(?:ing)? (?:is )?not support", re.IGNORECASE)
# An error inside a 200 has no status of its own, only a type.
_TEMPORARY = re.compile(r"overloaded|unavailable|server.error|api_error|time.?out", re.IGNORECASE)
_RATE_LIMIT = re.compile(r"rate.?limit|too_many_requests", re.IGNORECASE)


def error_for_status(
    connector: Connector, status: int, body: Any, headers: Mapping[str, str]
) -> ModelError:
    reason = without_secrets(connector, _reason(body))
    message = f"{connector.label} answered {status}: {reason or 'no reason'}"
    # The error's type and code are evidence too, though not worth showing.
    evidence = f"{reason} {str(body)[:2000]}"

    def refused(advice: str, *fields: str) -> ModelRefused:
        return ModelRefused(f"{message.rstrip('.')}. {advice}".strip(), status, reason, fields)

    if 300 <= status < 400:
        return refused("Redirects are not followed: set base_url to the new address.", "base_url")
    if status == 402 or _NO_CREDIT.search(evidence):
        return refused(
            "Add credit to the account of the connector's api_key, or raise its spending limit.",
            "api_key",
        )
    if status in (401, 403) or (status == 400 and _BAD_KEY.search(reason)):
        return refused("Check the connector's api_key.", "api_key")
    is_limited = status == 429 or (status == 200 and _RATE_LIMIT.search(evidence))
    # An ordinary rate limit may also mention too many tokens, but waiting fixes that.
    overflows = not is_limited and _TOO_LONG.search(reason)
    if status == 413 or overflows or _OVER_RATE_LIMIT.search(reason):
        window = _WINDOW.search(reason)
        size = int((window[1] or window[2]).replace(",", "")) if window else None
        return ContextTooLong(message, size)
    is_temporary = is_limited or status == 408 or (status == 200 and _TEMPORARY.search(evidence))
    if (is_temporary or status >= 500) and status != 501 and not _CANNOT_STREAM.search(reason):
        return ModelBusy(message, _retry_after(headers))
    if status == 404 or _UNKNOWN_MODEL.search(reason):
        return refused(
            "Check the agent's model, and the connector's default_model, protocol and base_url, "
            "which usually ends in /v1.",
            "default_model",
            "base_url",
        )
    return refused("", "default_model", "base_url")


def error_in(connector: Connector, response: Json) -> ModelError | None:
    """The failure that a 200, or an event of its stream, reports."""
    if (error := _error_field(response)) is None:
        return None
    if isinstance(error, dict) and isinstance(error.get("error"), dict):
        error = error["error"]
    code = error.get("code") if isinstance(error, dict) else None
    status = code if isinstance(code, int) and code >= 400 else 200
    return error_for_status(connector, status, error, {})


def cut_prompt_message(connector: Connector, tokens_read: int) -> str:
    return (
        f"The model endpoint cut the prompt: '{connector.name}' read only {tokens_read:,} tokens "
        "of it. Raise the endpoint's context window (OLLAMA_CONTEXT_LENGTH for Ollama), or set "
        "the connector's context_window to its size."
    )


def without_secrets(connector: Connector, text: str) -> str:
    """The text as one short line. Endpoints echo keys, and the line may be posted in public."""
    text = Redactor(connector.secrets())(text)
    if connector.api_key:  # The redactor ignores a short key.
        key = re.escape(connector.api_key.get_secret_value())
        text = re.sub(rf"(?<![\w-]){key}(?![\w-])", REDACTED, text)
    return " ".join(text[:2000].split())[:500]


def _error_field(response: Json) -> Any:
    match response:
        case {"choices": [{"error": dict() as error}, *_]}:
            return error
        case {"response": {"error": dict() as error}}:
            return error
        case {"error": error} if error:
            return error
        case {"type": "error"}:
            return response
    return None


def _reason(body: Any) -> str:
    match body:
        case {"error": error} if error:
            return _reason(error)
        # OpenRouter's own message is only "Provider returned error".
        case {"message": str() as message, "metadata": {"raw": raw}} if raw:
            with suppress(ValueError):
                raw = decode(raw) if isinstance(raw, str) else raw
            return f"{message}: {_reason(raw)}"
        case {"message": str() as message}:
            details = [f"{k}: {body[k]}" for k in ("code", "param", "n_ctx") if body.get(k)]
            return f"{message} ({', '.join(details)})" if details else message
        case [{"error": _} as first, *_]:
            return _reason(first)
        case str() if body.lstrip().startswith("<"):
            return "a web page, not JSON"
    return str(body or "")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    date = parsedate_tz(headers.get("retry-after", ""))
    return max(0, mktime_tz(date) - time.time()) if date and 1970 < date[0] < 9999 else None
