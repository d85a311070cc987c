"""Which hosts a crawl may visit."""

from collections.abc import Iterable
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from nextpoll.errors import NextpollError
from nextpoll.webpages.urls import authority_of, canonical_url, host_of

if TYPE_CHECKING:
    from tldextract import TLDExtract

_AROUND_SEEDS = ("host", "domain")
_SPECIAL_USE = (".example", ".internal", ".local", ".localhost", ".test")


def checked_scope(rule: str) -> str:
    """Accept ``host``, ``domain``, ``any``, or a public suffix such as ``.de`` or ``.co.uk``."""
    rule = rule.strip().lower()
    if rule in (*_AROUND_SEEDS, "any"):
        return rule
    example = canonical_url(f"http://example{rule}/") if rule.startswith(".") else None
    suffix = host_of(example).removeprefix("example") if example else ""
    if suffix in _SPECIAL_USE:
        return suffix
    if not suffix or _suffix_list()(f"example{suffix}").suffix != suffix[1:]:
        raise NextpollError(
            f"{rule!r} is not a scope. Use host, domain, any, or a public suffix such as .de."
        )
    return suffix


class Scope:
    """The canonical URLs that a crawl may visit, to be tested as ``url in scope``.

    ``host`` means the seeds' hosts and ports, with or without ``www.``. ``domain`` means their
    registrable domains, so that two customers of one hosting service stay apart.
    """

    def __init__(self, rule: str, seeds: Iterable[str] = ()) -> None:
        self._rule = checked_scope(rule)
        self._homes: set[str] = set()
        for seed in seeds:
            self.add_seed(seed)

    def add_seed(self, url: str) -> None:
        if self._rule in _AROUND_SEEDS:
            self._homes.add(self._home_of(url))

    def __contains__(self, url: str) -> bool:
        if self._rule in _AROUND_SEEDS:
            return self._home_of(url) in self._homes
        return self._rule == "any" or host_of(url).endswith(self._rule)

    def _home_of(self, url: str) -> str:
        if self._rule == "host":
            return authority_of(url).removeprefix("www.")
        return registrable_domain(host_of(url))


@lru_cache(maxsize=4096)
def registrable_domain(host: str) -> str:
    """Return ``bbc.co.uk`` for ``news.bbc.co.uk``. An address is its own domain."""
    parts = _suffix_list()(host)
    if parts.suffix:
        return parts.top_domain_under_public_suffix or host
    return host if parts.ipv4 or ":" in host else ".".join(host.split(".")[-2:])


@cache
def _suffix_list() -> "TLDExtract":
    from tldextract import TLDExtract

    # The copy inside the library: nothing is downloaded or cached.
    return TLDExtract(suffix_list_urls=(), cache_dir=None, include_psl_private_domains=True)
