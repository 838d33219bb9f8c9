"""Secrets that a sandbox can use and cannot see: placeholders, the swap, and scrubbing."""

import base64
import hashlib
import json
import re
from collections.abc import AsyncIterable, AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, field
from urllib.parse import quote, quote_plus

# Shorter pieces of base64 turn up in any download by chance.
_SHORTEST_BASE64 = 6


@dataclass(frozen=True)
class BoundSecret:
    name: str
    value: str = field(repr=False)
    hosts: Sequence[str]

    def __post_init__(self) -> None:
        # A value read from a file ends in a line break, which no header can carry.
        object.__setattr__(self, "value", self.value.strip())

    @property
    def placeholder(self) -> str:
        """The same in every run, because set-up may write it into a configuration file."""
        return "repocrew-secret-" + hashlib.sha256(self.name.encode()).hexdigest()[:24]


def swap_in(header: str, secrets: Sequence[BoundSecret]) -> str:
    """A header's value with the real secrets in it, inside Basic credentials too."""
    scheme, _, encoded = header.partition(" ")
    if scheme.lower() == "basic":
        try:
            credentials = base64.b64decode(encoded.strip(), validate=True).decode()
        except ValueError:
            return _replace(header, secrets)
        return f"{scheme} {base64.b64encode(_replace(credentials, secrets).encode()).decode()}"
    return _replace(header, secrets)


def _replace(text: str, secrets: Sequence[BoundSecret]) -> str:
    for secret in secrets:
        text = text.replace(secret.placeholder, secret.value)
    return text


class Scrubber:
    """Puts the placeholder wherever a secret shows, in any of the forms that servers echo."""

    def __init__(self, secrets: Sequence[BoundSecret]) -> None:
        self._placeholders = {
            form: secret.placeholder.encode()
            for secret in secrets
            if secret.value
            for form in _forms(secret.value)
        }
        self._forms = sorted(self._placeholders, key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(re.escape, self._forms)))

    def __bool__(self) -> bool:
        return bool(self._forms)

    def scrub(self, data: bytes) -> bytes:
        return self._pattern.sub(lambda found: self._placeholders[found[0]], data) if self else data

    async def stream(self, chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
        """Holds back only what may be the start of a secret, so that event streams keep flowing."""
        held = b""
        async for chunk in chunks:
            data = held + chunk
            cut = self._safe_length(data) if self else len(data)
            held = data[cut:]
            if cut:
                yield self.scrub(data[:cut])
        if held:
            yield self.scrub(held)

    def _safe_length(self, data: bytes) -> int:
        """How much can be sent now, without cutting through a secret."""
        cut = self._partial_match(data, 0)
        if cut < len(data):
            for found in self._pattern.finditer(data):
                if found.start() < cut < found.end():
                    cut = self._partial_match(data, found.end())
        return cut

    def _partial_match(self, data: bytes, start: int) -> int:
        """The position from which the rest of the data could be the start of a secret."""
        earliest = len(data)
        for form in self._forms:
            at = data.find(form[0], max(start, len(data) - len(form) + 1), earliest)
            while at >= 0 and not form.startswith(data[at:]):
                at = data.find(form[0], at + 1, earliest)
            earliest = at if at >= 0 else earliest
        return earliest


def _forms(value: str) -> Iterator[bytes]:
    texts = [value, quote(value), quote(value, safe=""), quote_plus(value), *_base64(value)]
    for text in texts:
        in_json = json.dumps(text)[1:-1]
        yield from (form.encode() for form in (text, in_json, in_json.replace("/", "\\/")))


def _base64(value: str) -> Iterator[str]:
    """The base64 characters that depend only on the value, for each of its three alignments."""
    raw = value.encode()
    for offset in range(3):
        encoded = base64.b64encode(bytes(offset) + raw).decode()
        core = encoded[(offset * 8 + 5) // 6 : (offset + len(raw)) * 8 // 6]
        if len(core) >= _SHORTEST_BASE64:
            yield from (core, quote(core, safe=""), core.replace("+", "-").replace("/", "_"))
