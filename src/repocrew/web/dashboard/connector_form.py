"""The form for a connector."""

from collections.abc import Sequence

from repocrew.llm.connector import Connector
from repocrew.web.dashboard.editor import Editor
from repocrew.web.dashboard.forms import COMMAS, Field, Group, Notation, Spec, pairs_of
from repocrew.web.operations.connectors import ConnectorView, StoredConnectors, is_same_host
from repocrew.web.operations.errors import FieldError, Invalid
from repocrew.web.operations.records import RecordView
from repocrew.web.operations.viewer import Viewer

REMOVE = "remove"
_CLEARED: Spec = {"api_key": None, "headers": {}}
_HEADER, _ALIAS, _PRICE = "Name: value", "fast = small-model", "small-model = 0.15, 0.60"
_PRICE_PARTS = ("input", "output", "cache_read", "cache_write")
_PROTOCOLS = {
    "": "Chosen by the host",
    "chat": "Chat Completions",
    "responses": "OpenAI Responses",
    "anthropic": "Anthropic Messages",
}
_NOT_MOVED = (
    "The host changes, and what is stored is never sent to another host. "
    "Enter it again, or tick it under Remove on saving."
)


def _read_prices(text: str) -> Spec:
    prices = {model: line.split(",") for model, line in pairs_of(text, "=", _PRICE).items()}
    if not all(2 <= len(each) <= len(_PRICE_PARTS) for each in prices.values()):
        raise ValueError(f"Write one a line, like `{_PRICE}`.")
    return {
        model: {
            part: dollars.strip() or None for part, dollars in zip(_PRICE_PARTS, each, strict=False)
        }
        for model, each in prices.items()
    }


def _written_price(price: Spec) -> str:
    parts = ("" if price.get(part) is None else str(price[part]) for part in _PRICE_PARTS)
    return ", ".join(parts).rstrip(", ")


_HEADERS = Notation(str, lambda text: pairs_of(text, ":", _HEADER))
_ALIASES = Notation(
    lambda aliases: "\n".join(f"{alias} = {model}" for alias, model in aliases.items()),
    lambda text: pairs_of(text, "=", _ALIAS),
)
_PRICES = Notation(
    lambda prices: "\n".join(f"{m} = {_written_price(p)}" for m, p in prices.items()),
    _read_prices,
)

GROUPS = (
    Group(
        "Endpoint",
        "Where the models are served, and how to speak to it.",
        [
            Field("name", "Name", hint="What agents give as their `provider`.", required=True),
            Field("base_url", "Base URL", hint="Usually it ends in `/v1`.", required=True),
            Field("protocol", "Protocol", "select", options=_PROTOCOLS),
            Field("is_default", "Default", "flag", "For agents that name no connector."),
        ],
    ),
    Group(
        "Credentials",
        "Encrypted, and never shown. Blank keeps what is stored. A new host needs them again.",
        [
            Field("api_key", "API key", "password", sent_to="base_url"),
            Field(
                "headers",
                "Headers",
                "area",
                f"One `{_HEADER}` a line.",
                _HEADERS,
                sent_to="base_url",
            ),
        ],
    ),
    Group(
        "Models",
        "Well-known models have a built-in price. Others cost an unknown sum until given one.",
        [
            Field("default_model", "Default model"),
            Field("models", "Allowed models", "line", "With commas between. Blank is any.", COMMAS),
            Field("aliases", "Aliases", "area", f"Like `{_ALIAS}`.", _ALIASES),
            Field(
                "prices",
                "Prices",
                "area",
                f"Dollars for a million tokens in and out, like `{_PRICE}`. "
                "Prices for reading and writing the cache may follow.",
                _PRICES,
            ),
        ],
    ),
    Group(
        "Limits",
        "0 is no limit.",
        [
            Field("requests_per_minute", "Requests a minute", "number"),
            Field(
                "timeout_seconds", "Timeout in seconds", "number", "How long it may stay silent."
            ),
            Field("context_window", "Context window in tokens", "number"),
        ],
    ),
)


class ConnectorEditor(Editor):
    records = StoredConnectors
    about = "A connector is an endpoint that serves models. The nearest default wins."
    common_groups = GROUPS

    def groups(self, record: RecordView | None) -> Sequence[Group]:
        if not (held := _held_credentials(record)):
            return GROUPS
        choice = Field(REMOVE, "Remove on saving", "choices", options=held, wide=True)
        removal = Group("Stored credentials", "What this connector holds now.", [choice])
        endpoint, credentials, *rest = GROUPS
        return [endpoint, credentials, removal, *rest]

    def form_values(self, record: RecordView | None) -> Spec:
        if record:
            return record.spec
        return Connector.model_construct(name="", base_url="").model_dump(exclude=set(_CLEARED))

    def to_spec(self, typed: Spec, record: RecordView | None) -> Spec:
        cleared = {name: value for name, value in _CLEARED.items() if name in typed.get(REMOVE, ())}
        spec = cleared | {name: value for name, value in typed.items() if name != REMOVE}
        is_moved = record and not is_same_host(record.spec["base_url"], spec.get("base_url", ""))
        if is_moved and (lost := [name for name in _held_credentials(record) if name not in spec]):
            raise Invalid(*(FieldError(field=name, message=_NOT_MOVED) for name in lost))
        return spec

    async def removal_warning(self, viewer: Viewer, record: RecordView) -> str:
        return await StoredConnectors(viewer).removal_warning(record.id)

    def deletion_warning(self, record: RecordView) -> str:
        if not record.spec.get("is_default"):
            return ""
        return "Once it is deleted, agents that name no connector send code to the next default."


def _held_credentials(record: RecordView | None) -> dict[str, str]:
    """Returns a label for each credential that is stored, by the name of its field."""
    if not isinstance(record, ConnectorView):
        return {}
    held = {"api_key": "The API key"} if record.has_api_key else {}
    if record.header_names:
        held["headers"] = f"The headers: {', '.join(record.header_names)}"
    return held
