"""Where a model is served, how to sign in there, and what it costs."""

import re
from typing import Annotated, Literal
from urllib.parse import quote

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, SecretStr, field_validator
from yarl import URL

_AZURE_DEPLOYMENT = re.compile(r"/openai/deployments/([^/]+)")
_AZURE_API_VERSION = "2024-10-21"
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_HEADER_VALUE = re.compile(r"[\t -~]*")
_RESERVED_HEADERS = frozenset({"connection", "content-length", "host", "transfer-encoding"})
# These are not redacted, since values such as a product's name also occur in ordinary text.
_PLAIN_HEADER = re.compile(
    r"accept|content-type|user-agent|(http-)?referer|x-([a-z]+-)?title|.*-(version|beta)", re.I
)

_ANTHROPIC_VERSION = "2023-06-01"

ProtocolName = Literal["chat", "responses", "anthropic"]
_PATHS = {"chat": "chat/completions", "responses": "responses", "anthropic": "messages"}

Dollars = Annotated[float, Field(ge=0, le=10**6, allow_inf_nan=False)]
Name = Annotated[str, Field(min_length=1, max_length=200)]


class Price(BaseModel):
    """US dollars for a million tokens."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    input: Dollars = Field(validation_alias=AliasChoices("input", "prompt"))
    output: Dollars = Field(validation_alias=AliasChoices("output", "completion"))
    #: For prompt tokens read from the cache, and written to it. They default to `input`.
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None


class Connector(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, hide_input_in_errors=True, str_strip_whitespace=True
    )

    name: Name
    base_url: str
    #: If it is unset, the host decides.
    protocol: ProtocolName | None = None
    api_key: SecretStr | None = None
    headers: dict[str, SecretStr] = {}
    default_model: Name | None = None
    #: The allowlist. An empty one allows any model.
    models: list[Name] = []
    aliases: dict[Name, Name] = {}
    context_window: int | None = Field(default=None, gt=0, le=10**9)
    prices: dict[Name, Price] = {}
    requests_per_minute: int = Field(default=0, ge=0, le=10**9)
    #: How long the endpoint may stay silent. 0 means no limit.
    timeout_seconds: float = Field(default=300, ge=0, le=10**9, allow_inf_nan=False)
    is_default: bool = False

    @field_validator("base_url")
    @classmethod
    def _is_http_url(cls, value: str) -> str:
        url = URL(value)
        if url.scheme not in ("http", "https") or not url.host or re.search(r"[\0- \\]", value):
            raise ValueError("must be an http or https URL, such as https://api.openai.com/v1")
        if url.user or url.password:
            raise ValueError("must not hold a user or password: use api_key or headers")
        return value

    @field_validator("api_key")
    @classmethod
    def _is_sendable_key(cls, value: SecretStr | None) -> SecretStr | None:
        return _header_value(value) if value and value.get_secret_value().strip() else None

    @field_validator("headers")
    @classmethod
    def _are_sendable_headers(cls, headers: dict[str, SecretStr]) -> dict[str, SecretStr]:
        for name in headers:
            if not _HEADER_NAME.fullmatch(name):
                raise ValueError("a header's name may hold only letters, digits and hyphens")
            if name.lower() in _RESERVED_HEADERS:
                raise ValueError(f"the header {name} cannot be set")
        return {name: _header_value(value) for name, value in headers.items()}

    @property
    def label(self) -> str:
        """How an error message begins."""
        return f"The model endpoint '{self.name}'"

    @property
    def spoken_protocol(self) -> ProtocolName:
        if self.protocol:
            return self.protocol
        host = (URL(self.base_url).host or "").rstrip(".")
        # OpenAI's regional hosts are named like `eu.api.openai.com`.
        if f".{host}".endswith(".api.openai.com"):
            return "responses"
        return "anthropic" if host == "api.anthropic.com" else "chat"

    def secrets(self) -> list[str]:
        """The values to redact, with the token of a `Bearer token` also on its own."""
        hidden = (v for name, v in self.headers.items() if not _PLAIN_HEADER.fullmatch(name))
        values = [each.get_secret_value() for each in (self.api_key, *hidden) if each]
        return values + [value.split()[1] for value in values if len(value.split()) == 2]

    @property
    def deployment(self) -> str | None:
        """The model that an Azure URL names."""
        found = _AZURE_DEPLOYMENT.search(URL(self.base_url).path)
        return found[1] if found else None

    def completion_url(self, protocol: ProtocolName, model: str) -> str:
        url = self._root(protocol)
        if protocol == "chat" and self._is_azure() and url.path in ("/", "/openai"):
            url = url.with_path(
                f"/openai/deployments/{quote(model, safe='')}", encoded=True, keep_query=True
            )
        return _joined(url, _PATHS[protocol])

    def models_url(self) -> str:
        return _joined(self._root(self.spoken_protocol), "models")

    def request_headers(self, protocol: ProtocolName) -> dict[str, str]:
        """The names are in lower case. `headers` may replace the one that carries the key."""
        headers = {"anthropic-version": _ANTHROPIC_VERSION} if protocol == "anthropic" else {}
        key = self.api_key.get_secret_value() if self.api_key else None
        if key and protocol == "anthropic":
            headers["x-api-key"] = key
        elif key and self._is_azure():
            headers["api-key"] = key
        elif key:
            headers["authorization"] = f"Bearer {key}"
        return headers | {name.lower(): v.get_secret_value() for name, v in self.headers.items()}

    def _is_azure(self) -> bool:
        return self.deployment is not None or "api-version" in URL(self.base_url).query

    def _root(self, protocol: ProtocolName) -> URL:
        url = URL(self.base_url)
        # Portals show the whole address, and people paste what they are shown.
        path = re.sub(f"/({'|'.join(_PATHS.values())})$", "", url.raw_path.rstrip("/"))
        if protocol == "responses" and self._is_azure():
            # Azure serves Responses for all of a resource's deployments at one address.
            return url.with_path(f"{path.partition('/openai')[0]}/openai/v1", encoded=True)
        if self.deployment and "api-version" not in url.query:
            url = url.update_query({"api-version": _AZURE_API_VERSION})
        # By convention, Anthropic's base URLs leave out the version that OpenAI's include.
        if protocol == "anthropic" and not path.endswith("/v1"):
            path += "/v1"
        return url.with_path(path, encoded=True, keep_query=True)


def _joined(url: URL, path: str) -> str:
    return str(url.with_path(f"{url.raw_path.rstrip('/')}/{path}", encoded=True, keep_query=True))


def _header_value(secret: SecretStr) -> SecretStr:
    value = secret.get_secret_value().strip()
    if not _HEADER_VALUE.fullmatch(value):
        raise ValueError("must be one line of ASCII text")
    return SecretStr(value)
