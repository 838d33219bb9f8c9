"""Sorts an endpoint's error responses by what can be done about them."""

import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from repocrew.llm.connector import Connector
from repocrew.llm.errors import ContextTooLong, ModelError, ModelRefused, ModelUnavailable
from repocrew.text.redaction import REDACTED, Redactor

_TOO_LONG = re.compile(
    r"context[_ ](?:length|size|window|limit)|(?:prompt|input) is too long|too many tokens"
    r"|input token count|maximum (?:model|prompt) length|reduce the length",
    re.IGNORECASE,
)
_WINDOW = re.compile(
    r"(?:context (?:length|size|window)|(?:model|prompt) length|tokens allowed|n_ctx)"
    r"(?: is| of| only|[:= (])*+(\d[\d,]{2,10})|> (\d{3,9}) maximum",
    re.IGNORECASE,
)
_ADVICE = {
    401: "Check the connector's api_key.",
    403: "Check the connector's api_key.",
    404: "Check the model's name and the connector's base_url, which usually ends in /v1.",
}


def failure(connector: Connector, status: int, body: Any, headers: Mapping[str, str]) -> ModelError:
    reason = without_secrets(connector, _reason(body))
    message = f"The model endpoint '{connector.name}' answered {status}: {reason or 'no reason'}"
    if 300 <= status < 400:
        return ModelError(
            f"{message}. Redirects are not followed: set base_url to the new address."
        )
    if status == 413 or (status not in (401, 403, 429) and _TOO_LONG.search(reason)):
        window = _WINDOW.search(reason)
        size = int((window[1] or window[2]).replace(",", "")) if window else None
        return ContextTooLong(message, size)
    # An account without credit answers 429 too, but waiting does not help.
    if (status in (408, 429) or status >= 500) and "insufficient_quota" not in reason:
        return ModelUnavailable(message, _retry_after(headers))
    if status in _ADVICE:
        message = f"{message.rstrip('.')}. {_ADVICE[status]}"
    return ModelRefused(message, status, reason)


def without_secrets(connector: Connector, text: str) -> str:
    """One short line. Endpoints echo keys, and the line may be posted in public."""
    text = Redactor(connector.secrets())(text)
    if connector.api_key:  # The redactor passes over a short key.
        key = re.escape(connector.api_key.get_secret_value())
        text = re.sub(rf"(?<![\w-]){key}(?![\w-])", REDACTED, text)
    return " ".join(text[:2000].split())[:500]


def _reason(body: Any) -> str:
    match body:
        case {"error": error} if error:
            return _reason(error)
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
