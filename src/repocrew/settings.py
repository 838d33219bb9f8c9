"""The operator's settings, and the part of them that an organisation or repository may tighten."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    HttpUrl,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from repocrew.agents.cron import DEFAULT_MIN_MINUTES
from repocrew.agents.files import PROTECTED_PATHS
from repocrew.agents.toolset import Approval, stricter
from repocrew.text.globs import PathFilter

ENV_FILE = Path(".env")


class SettingsError(Exception):
    """A setting is missing or invalid. The message names it."""


def _split(value: object) -> object:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value


def _usable_patterns(patterns: tuple[str, ...]) -> tuple[str, ...]:
    PathFilter(patterns)
    return patterns


Names = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split)]
Logins = Annotated[Names, AfterValidator(lambda names: tuple(n.lower() for n in names))]
Count = Annotated[int, Field(ge=0, le=10**9)]
Tokens = Annotated[int, Field(ge=0, le=10**15)]
Amount = Annotated[float, Field(ge=0, le=10**9)]
Url = Annotated[str, AfterValidator(lambda url: str(HttpUrl(url)).rstrip("/"))]


class Policy(BaseModel):
    """The settings that can differ by scope. A limit of 0 means no limit."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    enabled: bool = True
    allow_repo_agents: bool = True
    allow_file_agents: bool = True
    allow_repo_connectors: bool = True
    allow_private_networks: bool = False
    allow_commands: bool = True
    allow_approvals: bool = False
    min_approval: Approval = "none"
    max_turns: Count = 100
    token_budget_per_session: Tokens = 2_000_000
    max_cost_cents: Amount = 0
    max_session_minutes: Amount = 60
    max_concurrent_sessions: Count = 8
    max_sessions_per_day: Count = 500
    outsider_sessions_per_day: Count = 10
    min_schedule_minutes: Annotated[int, Field(ge=0, le=10**6)] = DEFAULT_MIN_MINUTES
    command_timeout_minutes: Amount = 20
    retention_days: Annotated[int, Field(ge=0, le=36_500)] = 90
    tokens_per_day: Tokens = 50_000_000
    cost_cents_per_day: Amount = 0
    github_writes_per_minute: Count = 80
    # None allows every owner.
    allowed_owners: Annotated[Logins | None, NoDecode] = None
    banned_users: Logins = ()
    protected_paths: Annotated[Names, AfterValidator(_usable_patterns)] = PROTECTED_PATHS
    install_secrets: Names = ()

    def tightened(self, wishes: Mapping[str, Any]) -> "Policy":
        """Apply a narrower scope's settings, but only where they are stricter than this policy."""
        if not wishes:
            return self
        wanted = Policy.model_validate(wishes)
        merged = {
            name: _tighter(name, getattr(self, name), getattr(wanted, name)) for name in wishes
        }
        return self.model_copy(update=merged)

    def admits(self, owner: str) -> bool:
        return self.allowed_owners is None or owner.lower() in self.allowed_owners


def tighter_limit(*limits: float) -> float:
    return min((limit for limit in limits if limit), default=0)


def _tighter(name: str, above: Any, below: Any) -> Any:
    if name == "min_approval":
        return stricter(above, below)
    if name == "min_schedule_minutes":
        return max(above, below)
    if name == "allowed_owners":
        if above is None or below is None:
            return below if above is None else above
        return tuple(owner for owner in below if owner in above)
    if isinstance(above, bool):
        return above and below
    if isinstance(above, tuple):
        return tuple(dict.fromkeys(above + below))
    return tighter_limit(above, below)


def _unprefixed(name: str, default: Any = None, **rules: Any) -> Any:
    return Field(default, validation_alias=name, **rules)


class Settings(BaseSettings, Policy):
    model_config = SettingsConfigDict(
        env_prefix="REPOCREW_",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        hide_input_in_errors=True,
    )

    github_app_id: PositiveInt | None = _unprefixed("GITHUB_APP_ID")
    github_private_key: SecretStr | None = _unprefixed("GITHUB_PRIVATE_KEY")
    github_private_key_path: Path | None = _unprefixed("GITHUB_PRIVATE_KEY_PATH")
    github_webhook_secret: SecretStr | None = _unprefixed("GITHUB_WEBHOOK_SECRET")
    github_api_url: Url = _unprefixed("GITHUB_API_URL", "https://api.github.com")
    github_client_id: str | None = _unprefixed("GITHUB_CLIENT_ID")
    github_client_secret: SecretStr | None = _unprefixed("GITHUB_CLIENT_SECRET")
    port: int = _unprefixed("PORT", 3000, ge=0, le=65535)
    database_url: SecretStr | None = _unprefixed("DATABASE_URL")
    openai_base_url: Url | None = _unprefixed("OPENAI_BASE_URL")
    openai_api_key: SecretStr | None = _unprefixed("OPENAI_API_KEY")
    anthropic_base_url: Url | None = _unprefixed("ANTHROPIC_BASE_URL")
    anthropic_api_key: SecretStr | None = _unprefixed("ANTHROPIC_API_KEY")

    model: str | None = None
    model_protocol: Literal["chat", "responses", "anthropic"] | None = None
    context_window: PositiveInt | None = None
    prices: str | None = None
    model_wait_seconds: Annotated[float, Field(gt=0, le=86_400)] = 600
    model_proxy: bool = False
    data_dir: Path = Path(".repocrew")
    public_url: Url | None = None
    poll: bool = False
    admin_token: SecretStr | None = None
    secret_key: SecretStr | None = None
    node_timeout_seconds: PositiveFloat = 15
    sandbox_mounts: Names = ()
    setup_cache_gb: NonNegativeFloat = 10

    @field_validator("database_url")
    @classmethod
    def _known_database(cls, url: SecretStr | None) -> SecretStr | None:
        if url is None:
            return None
        schemes = ("sqlite:///", "postgres://", "postgresql://", "postgresql+psycopg://")
        if not url.get_secret_value().startswith(schemes):
            raise ValueError("must start with sqlite:/// or postgresql://")
        try:
            make_url(url.get_secret_value())
        except (ArgumentError, ValueError):
            raise ValueError("is not a URL; escape any special character in its password") from None
        return url

    @model_validator(mode="after")
    def _postgres_has_a_key(self) -> Self:
        if self.uses_postgres and not keys_in(self.secret_key):
            raise SettingsError("REPOCREW_SECRET_KEY is required with Postgres: nodes share it")
        return self

    @property
    def uses_postgres(self) -> bool:
        return self.database.startswith("postgres")

    @property
    def database(self) -> str:
        if self.database_url:
            return self.database_url.get_secret_value()
        return f"sqlite:///{self.data_dir.resolve() / 'repocrew.sqlite'}"

    @property
    def policy(self) -> Policy:
        return Policy.model_validate(self.model_dump(include=set(Policy.model_fields)))

    @property
    def has_credentials(self) -> bool:
        return bool(self.github_app_id or self.github_private_key or self.github_private_key_path)

    def credentials(self) -> "Credentials":
        if self.github_app_id is None:
            raise SettingsError("GITHUB_APP_ID is missing")
        if not (webhook_secrets := keys_in(self.github_webhook_secret)):
            raise SettingsError("GITHUB_WEBHOOK_SECRET is missing or empty")
        return Credentials(self.github_app_id, self._private_key(), webhook_secrets)

    def _private_key(self) -> str:
        name = "GITHUB_PRIVATE_KEY" if self.github_private_key else "GITHUB_PRIVATE_KEY_PATH"
        try:
            if self.github_private_key:
                # Hosting dashboards often store a key on one line.
                pem = self.github_private_key.get_secret_value().replace("\\n", "\n")
            elif self.github_private_key_path:
                pem = self.github_private_key_path.expanduser().read_text(encoding="utf-8-sig")
            else:
                raise SettingsError("GITHUB_PRIVATE_KEY or GITHUB_PRIVATE_KEY_PATH is missing")
            key = load_pem_private_key(pem.encode(), None, unsafe_skip_rsa_key_validation=True)
        except OSError as error:
            raise SettingsError(f"{name} cannot be read: {error.strerror}") from error
        except (ValueError, TypeError, UnsupportedAlgorithm) as error:
            raise SettingsError(f"{name} is not a private key in PEM form") from error
        if not isinstance(key, RSAPrivateKey):
            raise SettingsError(f"{name} is not an RSA key")
        return pem


@dataclass(frozen=True, repr=False)
class Credentials:
    app_id: int
    private_key: str
    webhook_secrets: list[str]


def keys_in(setting: SecretStr | None) -> list[str]:
    """Split a `new,old` setting into its keys, newest first."""
    parts = setting.get_secret_value().split(",") if setting else []
    return [part.strip() for part in parts if part.strip()]


def load_settings(**given: Any) -> Settings:
    """Load the settings. Values in `given` override the environment."""
    try:
        return Settings(_env_file=ENV_FILE, **given)
    except ValidationError as error:
        faults = [f"{_variable(str(each['loc'][0]))}: {each['msg']}" for each in error.errors()]
        raise SettingsError("\n".join(faults)) from None
    except UnicodeDecodeError:
        raise SettingsError(f"{ENV_FILE} is not saved as UTF-8") from None


def _variable(field: str) -> str:
    return field if field.isupper() else f"REPOCREW_{field.upper()}"
