"""The tokens that authenticate requests."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from cachetools import TLRUCache
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from gidgethub.apps import get_jwt
from pydantic import Field

from repocrew.github.client import ApiClient
from repocrew.github.errors import NoAccess, NotFound, Refused
from repocrew.github.http import ApiRequest
from repocrew.github.memo import Memo
from repocrew.github.models import ApiModel

JWT_REUSE_SECONDS = 300
TOKEN_MARGIN_SECONDS = 300
"""A token is replaced this long before it expires, so that one handed to git outlasts a fetch."""
MAX_TOKENS = 10_000


class AppCredential:
    def __init__(self, app_id: int | str, private_key: str) -> None:
        self._app_id = str(app_id)
        # Loading a key takes far longer than signing with it, so it is done once.
        self._key = _load_key(private_key)
        self._jwt = ""
        self._signed_at = 0.0

    async def token(self) -> str:
        if not 0 <= time.time() - self._signed_at < JWT_REUSE_SECONDS:
            self._jwt = get_jwt(app_id=self._app_id, private_key=self._key)  # type: ignore[arg-type]
            self._signed_at = time.time()
        return self._jwt

    def discard(self, token: str) -> None:
        self._signed_at = 0.0


def _load_key(pem: str) -> RSAPrivateKey:
    problem = "The App's private key is not the unencrypted RSA key, in PEM, that GitHub issues"
    try:
        key = load_pem_private_key(pem.encode(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm) as error:
        raise ValueError(problem) from error
    if not isinstance(key, RSAPrivateKey):
        raise ValueError(problem)
    return key


@dataclass(frozen=True)
class UserCredential:
    access_token: str = field(repr=False)

    async def token(self) -> str:
        return self.access_token

    def discard(self, token: str) -> None:
        """Does nothing, since only a new sign-in gives a new token."""


class TokenScope(NamedTuple):
    """What a token is limited to: one repository, or read access under one permission."""

    installation_id: int
    repository_id: int | None = None
    read_permission: str | None = None

    def request_body(self) -> dict[str, object]:
        if self.read_permission:
            return {"permissions": {self.read_permission: "read"}}
        return {"repository_ids": [self.repository_id]}


class _Token(ApiModel):
    token: str = Field(repr=False)
    expires_at: datetime


class InstallationTokens:
    def __init__(self, app: ApiClient, on_token: Callable[[str], None] | None = None) -> None:
        self._app = app
        self._on_token = on_token
        self._tokens: Memo[TokenScope, _Token] = Memo(
            TLRUCache(
                MAX_TOKENS,
                ttu=lambda _scope, token, _now: token.expires_at.timestamp() - TOKEN_MARGIN_SECONDS,
                timer=time.time,
            )
        )

    async def get(self, scope: TokenScope) -> str:
        return (await self._tokens.get(scope, lambda: self._mint(scope))).token

    def discard(self, scope: TokenScope, token: str) -> None:
        # When many requests fail together, the late ones must not discard the new token.
        cached = self._tokens.cache.get(scope)
        if cached and cached.token == token:
            self._tokens.cache.pop(scope, None)

    async def _mint(self, scope: TokenScope) -> _Token:
        url = self._app.url(f"/app/installations/{scope.installation_id}/access_tokens")
        try:
            response = await self._app.send(ApiRequest("POST", url, scope.request_body()))
        except (NotFound, Refused) as error:
            if error.status == 401:
                raise
            # A 404 or 422 would be mistaken for the response to the request that needs the token.
            raise NoAccess(403, error.message) from error
        minted = response.parse(_Token)
        if self._on_token:
            self._on_token(minted.token)
        return minted


@dataclass(frozen=True, slots=True)
class InstallationCredential:
    tokens: InstallationTokens
    scope: TokenScope

    async def token(self) -> str:
        return await self.tokens.get(self.scope)

    def discard(self, token: str) -> None:
        self.tokens.discard(self.scope, token)
