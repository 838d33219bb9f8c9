"""The certificate authority that only sandboxes trust. It lasts as long as the server process."""

import asyncio
import ssl

import trustme
from cachetools import LRUCache


class CertificateAuthority:
    def __init__(self) -> None:
        self._ca = trustme.CA(organization_name="repocrew", organization_unit_name="sandbox proxy")
        self._contexts: LRUCache[str, ssl.SSLContext] = LRUCache(256)
        self.certificate = self._ca.cert_pem.bytes()

    async def server_context(self, host: str) -> ssl.SSLContext:
        if host not in self._contexts:
            self._contexts[host] = await asyncio.to_thread(self._issue, host)
        return self._contexts[host]

    def _issue(self, host: str) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(["http/1.1"])
        self._ca.issue_cert(host).configure_cert(context)
        return context
