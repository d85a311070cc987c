"""Which proxy a request goes through, and what the address guard can still see of its way."""

import asyncio
import contextlib
import re
import socket
import time
from collections.abc import Mapping
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from urllib.parse import unquote

from yarl import URL

from nextpoll.errors import NextpollError
from scrapers.fetching.guard import Guard

PROXY_VARIABLE = "NEXTPOLL_PROXY"

# Behind a proxy, outside names often do not resolve at all, or take very long to say so.
_LOOKUP_SECONDS = 2
_LOOKUP_KEPT_SECONDS = 300
_MOST_LOOKUPS_KEPT = 10_000
_INNER_NAME = re.compile(r"[^.]*|.*\.(?:localhost|local|localdomain|internal|lan|home\.arpa)")


class Proxies:
    """The proxies of an environment.

    ``NEXTPOLL_PROXY`` takes every request. The usual variables leave out loopback, which a proxy
    on another machine cannot reach, and what ``NO_PROXY`` lists.
    """

    def __init__(self, environment: Mapping[str, str]) -> None:
        def first_set(*names: str) -> str | None:
            spelled = (each for name in names for each in (name, name.upper()))
            return next((name for name in spelled if environment.get(name, "").strip()), None)

        self._takes_all = first_set(PROXY_VARIABLE) is not None
        names = {s: first_set(PROXY_VARIABLE, f"{s}_proxy", "all_proxy") for s in ("http", "https")}
        self._by_scheme = {s: _proxy(name, environment[name]) for s, name in names.items() if name}
        self._direct_names: set[str] = set()
        self._direct_networks: list[IPv4Network | IPv6Network] = []
        for entry in environment.get(first_set("no_proxy") or "", "").replace(",", " ").split():
            try:
                self._direct_networks.append(ip_network(entry.strip("[]"), strict=False))
            except ValueError:
                self._direct_names.add(entry.lower().removeprefix("*.").strip("."))
        self._lookups: dict[str, tuple[float, list[str]]] = {}

    def for_request(self, url: URL, host: str) -> URL | None:
        proxy = self._by_scheme.get(url.scheme) if self._by_scheme else None
        return proxy if proxy and (self._takes_all or not self._is_direct(host, url.port)) else None

    def _is_direct(self, host: str, port: int | None) -> bool:
        labels = host.split(".")
        domains = [".".join(labels[start:]) for start in range(len(labels))]
        spellings = {"*", *domains, *(f"{domain}:{port}" for domain in domains)}
        if labels[-1] == "localhost" or not self._direct_names.isdisjoint(spellings):
            return True
        try:
            address = ip_address(host)
        except ValueError:
            return False
        return address.is_loopback or any(address in net for net in self._direct_networks)

    async def may_reach(self, host: str, guard: Guard) -> bool:
        """Judge a host that the proxy will dial, by the addresses that it has from here.

        A name that does not resolve here passes, unless only an inner network can have it.
        """
        until, addresses = self._lookups.get(host, (0, []))
        if time.monotonic() > until:
            addresses = await _addresses_of(host)
            if len(self._lookups) >= _MOST_LOOKUPS_KEPT:
                self._lookups.clear()
            self._lookups[host] = time.monotonic() + _LOOKUP_KEPT_SECONDS, addresses
        return all(map(guard.permits, addresses)) if addresses else not _INNER_NAME.fullmatch(host)


async def _addresses_of(host: str) -> list[str]:
    with contextlib.suppress(ValueError):
        return [str(ip_address(host))]
    lookup = asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    try:
        return [str(found[4][0]) for found in await asyncio.wait_for(lookup, _LOOKUP_SECONDS)]
    except (OSError, UnicodeError):
        return []


def _proxy(variable: str, text: str) -> URL:
    """Read a proxy's address, whose password need not be percent-encoded."""
    written = re.fullmatch(r"(?:(\w+)://)?(?:([^:]*)(?::(.*))?@)?([^@]*)", text.strip())
    with contextlib.suppress(ValueError):
        if written and (url := URL(f"{written[1] or 'http'}://{written[4]}")).raw_host:
            if url.scheme not in ("http", "https"):
                raise NextpollError(
                    f"{variable} names a {url.scheme} proxy, and nextpoll can use only HTTP and "
                    f"HTTPS proxies. Name one in {PROXY_VARIABLE}, or unset it."
                )
            user, password = (unquote(part or "") for part in written.group(2, 3))
            return url.origin().with_user(user).with_password(password) if user else url.origin()
    raise NextpollError(
        f"{variable} is not the address of a proxy. Write it as http://USER:PASSWORD@HOST:PORT."
    )
