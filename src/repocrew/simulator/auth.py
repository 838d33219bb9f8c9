"""Who is calling, and what they may do."""

import base64
import time
from dataclasses import dataclass

import jwt

from repocrew.simulator.errors import ApiError, not_found
from repocrew.simulator.hub import APP_ID, LOGIN, Hub
from repocrew.simulator.state import Account, Role, SimRepo, Token

MAX_JWT_SECONDS = 600


@dataclass(frozen=True)
class ApiCaller:
    """A person, an installation (with `token`), the App itself (`has_jwt`), or nobody."""

    account: Account | None = None
    token: Token | None = None
    has_jwt: bool = False

    @property
    def is_app(self) -> bool:
        return self.has_jwt or self.token is not None

    @property
    def user(self) -> Account:
        if self.account is None:
            raise ApiError(401, "Requires authentication")
        return self.account

    def can_read(self, repo: SimRepo) -> bool:
        return self.token.covers(repo) if self.token else repo.role(self.account) >= Role.READ

    def has_role(self, repo: SimRepo, role: Role) -> bool:
        """An installation passes, since its token's permissions limit it instead of a role."""
        return self.token is not None or repo.role(self.account) >= role

    def require_permission(self, needs: str) -> None:
        """`needs` is one permission, as in `contents:read`, or a choice: `issues|checks:read`."""
        names, _, level = needs.partition(":")
        if self.token and not any(
            self.token.permissions.get(name) in (level, "write") for name in names.split("|")
        ):
            raise ApiError(403, "Resource not accessible by integration")

    def require_role(self, repo: SimRepo, role: Role) -> None:
        if not self.can_read(repo):
            raise not_found()
        if not self.has_role(repo, role):
            rights = role.name.lower()
            raise ApiError(403, f"{self.user.login} must have {rights} rights to the repository.")


def credential(authorization: str) -> str:
    """The secret in an Authorization header: a token, or git's password."""
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() != "basic":
        return value.strip() if scheme.lower() in ("token", "bearer") else authorization
    try:
        pair = base64.b64decode(value).decode()
    except ValueError:
        return authorization
    name, _, password = pair.partition(":")
    # In http://user:NAME@host the token is the whole pair.
    return pair if name == "user" and ":" not in password else password


def is_app_credential(secret: str) -> bool:
    """Whether this is the App's JWT or installation token, valid or not."""
    return secret.startswith(("ghs_", "eyJ"))


def identify(hub: Hub, authorization: str) -> ApiCaller:
    if not authorization:
        return ApiCaller()
    secret = credential(authorization)
    if secret.startswith("user:") and LOGIN.fullmatch(login := secret.removeprefix("user:")):
        return ApiCaller(hub.account(login))
    if secret in hub.user_tokens:
        return ApiCaller(hub.user_tokens[secret])
    token = hub.tokens.get(secret)
    if token and token.expires > time.time() and token.installation.id in hub.records:
        return ApiCaller(hub.bot, token)
    if secret.startswith("eyJ") and authorization.lower().startswith("bearer "):
        _verify_jwt(hub, secret)
        return ApiCaller(has_jwt=True)
    raise ApiError(401, "Bad credentials")


def _verify_jwt(hub: Hub, encoded: str) -> None:
    key = hub.credentials.key.public_key()
    try:
        claims = jwt.decode(encoded, key, ["RS256"], options={"require": ["iat", "exp", "iss"]})
    except jwt.InvalidTokenError as error:
        raise ApiError(401, f"A JSON web token could not be decoded: {error}") from error
    if str(claims["iss"]) not in (str(APP_ID), hub.credentials.client_id):
        raise ApiError(401, "'Issuer' claim ('iss') does not name this App")
    if int(claims["exp"]) > time.time() + MAX_JWT_SECONDS:
        raise ApiError(401, "'Expiration time' claim ('exp') is too far in the future")
