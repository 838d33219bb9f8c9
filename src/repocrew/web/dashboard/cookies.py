"""Cookies. They are encrypted with the vault's key, so that any node can read them."""

import hashlib
import secrets
import time
from typing import ClassVar, Self

from aiohttp import web
from pydantic import BaseModel, Field

from repocrew.settings import SettingsError
from repocrew.web.keys import SERVICES


def is_https(request: web.Request) -> bool:
    """The server speaks plain HTTP, so only the public URL or a proxy's header can tell."""
    public_url = request.app[SERVICES].settings.public_url or ""
    forwarded = request.headers.get("X-Forwarded-Proto", "")
    return forwarded.startswith("https") or public_url.startswith("https:")


class Cookie(BaseModel, frozen=True):
    name: ClassVar[str]
    lifetime_seconds: ClassVar[int]

    # This is the CSRF token, and in a sign-in through GitHub also the OAuth `state`.
    proof: str = Field(default_factory=secrets.token_urlsafe)

    @classmethod
    def of(cls, request: web.Request) -> Self | None:
        sealed = request.cookies.get(cls.name, "")
        if not sealed.isascii():
            return None
        try:
            opened = request.app[SERVICES].vault.open(sealed)
        except SettingsError:
            return None
        match opened:
            case [binding, expires, fields] if binding == cls._binding(request):
                return cls.model_validate(fields) if time.time() < expires else None
        return None

    def set_on(self, request: web.Request, response: web.StreamResponse) -> None:
        expires = time.time() + self.lifetime_seconds
        sealed = request.app[SERVICES].vault.seal(
            [self._binding(request), expires, self.model_dump()]
        )
        response.set_cookie(
            self.name,
            sealed,
            max_age=self.lifetime_seconds,
            httponly=True,
            # Not Strict: links in comments on GitHub, and its sign-in, lead here from another site.
            samesite="Lax",
            secure=is_https(request),
        )

    def has_token(self, given: str) -> bool:
        return secrets.compare_digest(given.encode(errors="replace"), self.proof.encode())

    @classmethod
    def _binding(cls, request: web.Request) -> str:
        """Keeps one cookie from posing as another, and voids all when the admin token changes."""
        token = request.app[SERVICES].settings.admin_token
        secret = token.get_secret_value() if token else ""
        return hashlib.sha256(f"{cls.name}:{secret}".encode()).hexdigest()


class SignInAttempt(Cookie, frozen=True):
    name = "repocrew_signing_in"
    lifetime_seconds = 3600

    destination: str = "/"


class SignedIn(Cookie, frozen=True):
    name = "repocrew_signed_in"
    # The token that GitHub gives a person lasts this long too.
    lifetime_seconds = 8 * 3600

    # None for the holder of the admin token.
    login: str | None
    github_token: str = Field(default="", repr=False)
