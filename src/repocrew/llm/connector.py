"""Where a model is served, how to sign in there, and what it costs."""

import re
from typing import Annotated
from urllib.parse import quote

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, SecretStr, field_validator
from yarl import URL

_AZURE_DEPLOYMENT = re.compile(r"/openai/deployments/([^/]+)")
_AZURE_API_VERSION = "2024-10-21"
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_HEADER_VALUE = re.compile(r"[\t -~]*")
_RESERVED_HEADERS = frozenset({"connection", "content-length", "host", "transfer-encoding"})
# Their values, such as a product's name or a date, also occur in ordinary text.
_PLAIN_HEADER = re.compile(
    r"accept|content-type|user-agent|(http-)?referer|x-([a-z]+-)?title|.*-(version|beta)", re.I
)

Dollars = Annotated[float, Field(ge=0, le=10**6, allow_inf_nan=False)]
Name = Annotated[str, Field(min_length=1, max_length=200)]


class Price(BaseModel):
    """US dollars for a million tokens."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    input: Dollars = Field(validation_alias=AliasChoices("input", "prompt"))
    output: Dollars = Field(validation_alias=AliasChoices("output", "completion"))


class Connector(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, hide_input_in_errors=True, str_strip_whitespace=True
    )

    name: Name
    base_url: str
    api_key: SecretStr | None = None
    headers: dict[str, SecretStr] = {}
    default_model: Name | None = None
    #: The allowlist. An empty one allows any model.
    models: list[Name] = []
    aliases: dict[Name, Name] = {}
    context_window: int | None = Field(default=None, gt=0, le=10**9)
    prices: dict[Name, Price] = {}
    requests_per_minute: int = Field(default=0, ge=0, le=10**9)
    #: For each attempt. As for every limit, 0 is none.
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

    def cost_cents(self, model: str, prompt_tokens: int, completion_tokens: int) -> float | None:
        """None if the model has no price."""
        if (price := self.prices.get(model)) is None:
            return None
        return (prompt_tokens * price.input + completion_tokens * price.output) / 10_000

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

    def chat_url(self, model: str) -> str:
        url = self._root()
        if self._is_azure() and url.path in ("/", "/openai"):
            url = url.with_path(
                f"/openai/deployments/{quote(model, safe='')}", encoded=True, keep_query=True
            )
        return _below(url, "chat/completions")

    def models_url(self) -> str:
        return _below(self._root(), "models")

    def request_headers(self) -> dict[str, str]:
        """With lower-cased names. `headers` may replace the one that carries the key."""
        headers = {}
        if self.api_key and self._is_azure():
            headers["api-key"] = self.api_key.get_secret_value()
        elif self.api_key:
            headers["authorization"] = f"Bearer {self.api_key.get_secret_value()}"
        return headers | {name.lower(): v.get_secret_value() for name, v in self.headers.items()}

    def _is_azure(self) -> bool:
        return self.deployment is not None or "api-version" in URL(self.base_url).query

    def _root(self) -> URL:
        url = URL(self.base_url)
        if self.deployment and "api-version" not in url.query:
            url = url.update_query({"api-version": _AZURE_API_VERSION})
        # Portals show the whole address, and people paste what they are shown.
        path = url.raw_path.rstrip("/").removesuffix("/chat/completions")
        return url.with_path(path, encoded=True, keep_query=True)


def _below(url: URL, path: str) -> str:
    return str(url.with_path(f"{url.raw_path.rstrip('/')}/{path}", encoded=True, keep_query=True))


def _header_value(secret: SecretStr) -> SecretStr:
    value = secret.get_secret_value().strip()
    if not _HEADER_VALUE.fullmatch(value):
        raise ValueError("must be one line of ASCII text")
    return SecretStr(value)
