"""Stops URLs chosen by repositories from reaching the operator's private network."""

import ipaddress
import socket

import aiohttp


class PrivateAddress(OSError):
    def __init__(self, host: str) -> None:
        super().__init__(f"{host} is a private address, and allow_private_networks is off")


def is_public(address: str) -> bool:
    parsed = ipaddress.ip_address(address)
    parsed = getattr(parsed, "ipv4_mapped", None) or parsed
    return parsed.is_global and not parsed.is_multicast


def _public_socket(address_info: aiohttp.AddrInfoType) -> socket.socket:
    family, kind, protocol, _, address = address_info
    if not is_public(str(address[0])):
        raise PrivateAddress(str(address[0]))
    return socket.socket(family, kind, protocol)


def connector(*, allow_private: bool) -> aiohttp.TCPConnector:
    """Check each address as it is connected to, which covers IP literals and DNS rebinding."""
    return aiohttp.TCPConnector(limit=0, socket_factory=None if allow_private else _public_socket)
