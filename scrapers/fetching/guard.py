"""Keeps links and redirects, which strangers write, away from the user's own network."""

import re
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from urllib.parse import urlsplit

from yarl import URL

from nextpoll.errors import NextpollError

_NAT64 = IPv6Network("64:ff9b::/96")
_HOST_NAME = re.compile(r"[a-z0-9_]([a-z0-9_.-]*[a-z0-9_])?")


def dns_host_of(url: str) -> str:
    """Return the host in the spelling that DNS uses, or "" if the URL has none."""
    try:
        host = (urlsplit(url).hostname or "").rstrip(".")
        return host if host.isascii() else (URL.build(host=host).raw_host or "")
    except ValueError:
        return ""


def server_of(url: str) -> str:
    """Return the host with its port, unless that is the usual one: two ports are two programs."""
    try:
        port = urlsplit(url).port
    except ValueError:
        port = None
    return dns_host_of(url) if port in (None, 80, 443) else f"{dns_host_of(url)}:{port}"


def allowance(text: str) -> str:
    """Return the normal form of a host, address or network as written, without any port."""
    text = text.strip()
    try:
        network = ip_network(text, strict=False)
        return str(network if "/" in text else network.network_address)
    except ValueError:
        host = dns_host_of(text if "://" in text else f"//{text}")
    is_host = ":" in host or _HOST_NAME.fullmatch(host)
    if not is_host or ("/" in text and "://" not in text):
        raise NextpollError(
            f"{text!r} is neither a host nor a network. "
            "Write --allow-private as intranet.example, 10.1.2.3 or 10.0.0.0/8."
        )
    return host


class Guard:
    """Public addresses pass; private ones only by the name of their host or by their network."""

    def __init__(self, allowed: Iterable[str] = ()) -> None:
        self._hosts: set[str] = set()
        self._networks: set[IPv4Network | IPv6Network] = set()
        self.allow(allowed)

    def allow(self, allowed: Iterable[str]) -> None:
        """Let these hosts, networks or URLs' hosts pass. Only for what the user wrote."""
        for entry in map(allowance, allowed):
            if "/" in entry:
                self._networks.add(ip_network(entry))
            else:
                self._hosts.add(entry)

    def trusts(self, host: str) -> bool:
        return host in self._hosts

    def permits(self, address: str) -> bool:
        target = _unwrapped(ip_address(address))
        is_allowed = str(target) in self._hosts or any(target in net for net in self._networks)
        return is_allowed or _is_public(target)


def _unwrapped(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """Return the IPv4 address that an IPv6 one stands for, if any."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    site_local = isinstance(address, IPv6Address) and address.is_site_local
    return address.is_global and not (address.is_multicast or address.is_reserved or site_local)
