"""What a model's refusals teach about the parameters that it takes."""

import re
from dataclasses import dataclass, field

from repocrew.llm.context import Json

_OPTIONAL = {
    "temperature": re.compile(r"temperature"),
    "reasoning_effort": re.compile(r"reasoning[_. ]?effort|support (?:thinking|reasoning)"),
    "response_format": re.compile(r"response[_. ]?(?:format|schema|mime)|json[_ ](?:schema|mode)"),
}
_CAP = re.compile(r"max_(?:completion_)?tokens")
_CAPS_TO_TRY = (8192, 4096, 1024)


@dataclass
class Quirks:
    """Shared by all calls of one model, each of which may be refused for the same reason."""

    unsupported: set[str] = field(default_factory=set)
    #: No cap is sent until one is demanded, since any cap can cut an answer short.
    cap: dict[str, int] = field(default_factory=dict)

    def applied_to(self, request: Json) -> Json:
        return {k: v for k, v in request.items() if k not in self.unsupported} | self.cap

    def learn(self, sent: Json, reason: str) -> bool:
        """Whether the refusal of `sent` was about something that can be changed."""
        reason = reason.lower()
        for name, mention in _OPTIONAL.items():
            if name in sent and mention.search(reason):
                self.unsupported.add(name)
                return True
        if not (named := _CAP.findall(reason)):
            return False
        current = next((name for name in sent if _CAP.fullmatch(name)), None)
        if current is None:
            self.cap = self.cap or {named[-1]: _CAPS_TO_TRY[0]}
        elif other := next((name for name in named if name != current), None):
            self.cap = {other: sent[current]}
        elif lower := next((cap for cap in _CAPS_TO_TRY if cap < sent[current]), None):
            self.cap = {current: lower}
        else:
            return False
        return True
