"""Learns from a model's refusals which request parameters it accepts."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from cachetools import LRUCache

from repocrew.llm.completion import CompletionRequest
from repocrew.llm.connector import Connector, ProtocolName

# An agent's own settings. A refusal holds for that value only: another agent's may be accepted.
_SETTINGS = {
    "temperature": re.compile(r"temperature"),
    "reasoning_effort": re.compile(r"effort|support (?:thinking|reasoning)"),
    "output_schema": re.compile(
        r"response[_. ]?(?:format|schema|mime)|json[_ ](?:schema|mode)|(?:text|output\w*)\.format"
    ),
}
# What a protocol's module sends unless the model has refused it.
_FEATURES: dict[ProtocolName, dict[str, re.Pattern[str]]] = {
    "chat": {
        "stream_options": re.compile(r"stream_options|include_usage"),
        "unsigned_calls": re.compile(r"missing a .?thought_signature"),
        "free_role_order": re.compile(r"after (?:a |the )?(?:role )?.?tool|must alternate"),
    },
    "responses": {
        "include": re.compile(r"encrypted content is not supported|\binclude\b"),
        "prompt_cache_key": re.compile(r"prompt_cache_key"),
    },
    "anthropic": {
        "cache_control": re.compile(r"cache_control"),
        # A temperature is refused "in adaptive mode" by models that do think adaptively.
        "adaptive_thinking": re.compile(r"adaptive(?! mode)"),
    },
}
_STREAM = re.compile(r"\bstream(?:ing)?\b")
_MISTRAL = re.compile(r"(?:mi|dev|code|magi|mini)stral", re.IGNORECASE)
_CAP = re.compile(r"max_(?:completion_)?tokens")
_CAPS_TO_TRY = (8192, 4096, 1024)
_ANTHROPIC_CAP = 32_000


@dataclass
class Quirks:
    """What is known of one model. Its calls share this, so that only the first is refused."""

    protocol: ProtocolName
    #: No cap is sent until one is demanded, since any cap can cut an answer short.
    cap: tuple[str, int] | None = None
    unsupported: frozenset[str] = frozenset()
    refused_values: LRUCache[int, bool] = field(default_factory=lambda: LRUCache(256))

    @classmethod
    def expected_of(cls, connector: Connector, model: str) -> "Quirks":
        quirks = cls(connector.spoken_protocol)
        if quirks.protocol == "anthropic":
            room = (connector.context_window or 10**9) // 4 + 1
            quirks.cap = ("max_tokens", min(_ANTHROPIC_CAP, room))
        if _MISTRAL.search(model):
            quirks.unsupported = frozenset({"free_role_order"})
        return quirks

    def applied_to(self, request: CompletionRequest) -> CompletionRequest:
        dropped: dict[str, Any] = {
            name: None for name in _SETTINGS if _value_key(request, name) in self.refused_values
        }
        return replace(request, output_cap=self.cap, unsupported=self.unsupported, **dropped)

    def learn(self, sent: CompletionRequest, reason: str) -> bool:
        """Whether the refusal of `sent` was about something that can be changed."""
        reason = reason.lower()
        for feature, mention in _FEATURES[self.protocol].items():
            if feature not in sent.unsupported and mention.search(reason):
                self.unsupported |= {feature}
                return True
        for name, mention in _SETTINGS.items():
            if getattr(sent, name) is not None and mention.search(reason):
                self.refused_values[_value_key(sent, name)] = True
                return True
        if self._learn_cap(sent.output_cap, _CAP.findall(reason)):
            return True
        # Last, since a refusal that quotes the whole request also holds this word.
        if "stream" not in sent.unsupported and _STREAM.search(reason):
            self.unsupported |= {"stream"}
            return True
        return False

    def _learn_cap(self, sent: tuple[str, int] | None, named: list[str]) -> bool:
        if not named:
            return False
        if sent is None:
            self.cap = self.cap or (named[-1], _CAPS_TO_TRY[0])
        elif other := next((name for name in named if name != sent[0]), None):
            self.cap = (other, sent[1])
        elif lower := next((cap for cap in _CAPS_TO_TRY if cap < sent[1]), None):
            self.cap = (sent[0], lower)
        else:
            return False
        return True


def _value_key(request: CompletionRequest, name: str) -> int:
    return hash((name, repr(getattr(request, name))))
