"""What an agent may reach, and with which secrets: one policy for the sandbox and the server."""

import asyncio
import ssl
from collections.abc import Iterable, Mapping, Sequence

from yarl import URL

from repocrew.sandbox.secrets import BoundSecret, Scrubber, swap_in

Headers = Mapping[str, str] | Iterable[tuple[str, str]]

_LOOPBACK = {"localhost", "127.0.0.1"}


class EgressError(Exception):
    """A request failed. The message holds no secret, so the model may read it."""


class EgressRefused(EgressError):
    """The policy does not allow the request."""


def endpoint(authority: str) -> tuple[str, int] | None:
    """Normalises `host` or `host:port` for comparison. Returns None if it is neither."""
    if any(character in authority for character in "/@?#\\ "):
        return None
    try:
        url = URL(f"https://{authority}")
        return (url.raw_host.rstrip("."), url.port) if url.raw_host and url.port else None
    except ValueError:
        return None


def _endpoint_of(host: str, port: int) -> tuple[str, int] | None:
    return endpoint(f"[{host}]:{port}" if ":" in host else f"{host}:{port}")


def _endpoints(authorities: Iterable[str]) -> set[tuple[str, int]]:
    return set(filter(None, map(endpoint, authorities)))


class Egress:
    def __init__(
        self,
        hosts: Iterable[str] = (),
        *,
        any_host: bool = False,
        allow_private: bool = False,
        secrets: Sequence[BoundSecret] = (),
        read_only: bool = False,
    ) -> None:
        """`hosts` are `host` (port 443) or `host:port`. `read_only` allows only GET and HEAD."""
        self.allow_private = allow_private
        self.read_only = read_only
        self.placeholders = {secret.name: secret.placeholder for secret in secrets}
        self.scrubber = Scrubber(secrets)
        self._hosts = _endpoints(hosts)
        self._any_host = any_host
        self._secrets = [(secret, _endpoints(secret.hosts)) for secret in secrets]
        self._ssl_context: ssl.SSLContext | None = None

    def allows(self, host: str, port: int = 443) -> bool:
        target = _endpoint_of(host, port)
        return target is not None and (self._any_host or target in self._hosts)

    def check(self, url: URL, method: str = "GET", *, plain_loopback: bool = False) -> None:
        """Raises `EgressRefused` unless the request may be made."""
        local = plain_loopback and url.scheme == "http" and url.host in _LOOPBACK
        if not (url.scheme == "https" or local) or not url.raw_host or not url.port:
            raise EgressRefused(f"only HTTPS is allowed, and {str(url)[:200]} is not HTTPS")
        if not self.allows(url.raw_host, url.port):
            raise EgressRefused(f"{url.host_port_subcomponent} is not in this agent's egress list")
        if self.read_only and method not in ("GET", "HEAD"):
            raise EgressRefused(f"{url.host_port_subcomponent} is read-only: {method} is refused")

    def insert_secrets(self, headers: Headers, host: str, port: int = 443) -> list[tuple[str, str]]:
        """The headers, with the real value of each secret that is bound to this host."""
        target = _endpoint_of(host, port)
        bound = [secret for secret, hosts in self._secrets if target in hosts]
        pairs = headers.items() if isinstance(headers, Mapping) else headers
        return [(name, swap_in(value, bound) if bound else value) for name, value in pairs]

    async def ssl_context(self) -> ssl.SSLContext:
        """Trusts the host's certificate authorities, including those in SSL_CERT_FILE."""
        self._ssl_context = self._ssl_context or await asyncio.to_thread(ssl.create_default_context)
        return self._ssl_context
