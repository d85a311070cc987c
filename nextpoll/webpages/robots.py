"""What a site asks of robots: robots.txt (RFC 9309), meta tags and ``X-Robots-Tag``."""

import codecs
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from nextpoll.settings import PRODUCT_TOKEN
from nextpoll.times import DAY, HOUR, MINUTE
from nextpoll.webpages.urls import linked_url

MAX_ROBOTS_BYTES = 512 * 1024  # The RFC asks for at least 500 KiB.

# The usual misspellings, and a missing colon, are forgiven.
_RECORD = re.compile(
    r"\s*(?:(?P<agent>user[- ]?agent)|(?P<allow>allow)|(?P<disallow>diss?a?ll?[oa]w)|"
    r"(?P<delay>crawl[- ]?delay)|(?P<rate>request[- ]?rate)|(?P<sitemap>site[- ]?maps?))"
    r"(?:\s*:|\s|$)",
    re.IGNORECASE,
)
_AGENT = re.compile(r"[a-z_-]+|\*", re.IGNORECASE)
_DELAY = re.compile(r"\d{1,9}(?:\.\d*)?|\.\d+", re.ASCII)
_RATE = re.compile(r"([1-9]\d{0,8})\s*/\s*(\d{1,9})([smhd]?)", re.ASCII)
_RATE_UNITS = {"m": MINUTE, "h": HOUR, "d": DAY}
_ORIGIN = re.compile(r"https?://[^/]*", re.IGNORECASE)
# Escaped, these do not divide an address as they do when bare.
_KEPT_ESCAPED = re.compile(r"(%(?:2F|3F|26|3D|25))", re.IGNORECASE)
_DIRECTIVE_KEYS = frozenset({"robots", PRODUCT_TOKEN, "http-equiv:robots", "header:x-robots-tag"})
_ADDRESSEE = re.compile(r"\s*(?!unavailable_after)([a-z][\w-]*)\s*:(.*)")


class _Rule(NamedTuple):
    """A rule. The greatest of those that match decides: the longest, and "allow" among equals."""

    length: int
    allows: bool
    pieces: list[bytes]  # What lies between its wildcards.
    is_anchored: bool

    @classmethod
    def of(cls, pattern: str, allows: bool) -> "_Rule":
        pieces = list(map(_octets, pattern.removesuffix("$").split("*")))
        is_anchored = pattern.endswith("$")
        return cls(len(b"*".join(pieces)) + is_anchored, allows, pieces, is_anchored)

    def matches(self, target: bytes) -> bool:
        first, *others = self.pieces
        if not target.startswith(first):
            return False
        at = len(first)
        for piece in others:
            if (found := target.find(piece, at)) < 0:
                return False
            at = found + len(piece)
        if self.is_anchored:
            return target.endswith(others[-1]) if others else at == len(target)
        return True


@dataclass
class _Group:
    rules: list[_Rule] = field(default_factory=list)
    delay_seconds: float = 0.0


class Robots:
    """One origin's robots.txt. With no ``body``, everything is allowed.

    ``delay_seconds`` is the longer of ``Crawl-delay`` and what ``Request-rate`` comes to.
    """

    def __init__(self, origin: str, body: bytes = b"") -> None:
        if len(body) > MAX_ROBOTS_BYTES:
            body = body[:MAX_ROBOTS_BYTES].rpartition(b"\n")[0]
        wide = body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        groups, sitemaps = _read(body.decode("utf-16" if wide else "utf-8-sig", "replace"))
        ours = groups.get(PRODUCT_TOKEN) or groups.get("*") or _Group()
        self._rules = sorted(ours.rules, reverse=True)
        self.delay_seconds = ours.delay_seconds
        found = (linked_url(each, f"{origin}/") for each in sitemaps)
        self.sitemaps = list(dict.fromkeys(filter(None, found)))

    def allows(self, url: str) -> bool:
        """Judge an absolute address, which must be spelled as it was linked."""
        address = url[url.index("/", 8) :]
        if not self._rules or address == "/robots.txt":
            return True
        path, mark, query = _octets(address).partition(b"?")
        # Within a query, a slash is the same whether it is escaped or not.
        queries = {query, query.replace(b"%2F", b"/"), query.replace(b"/", b"%2F")}
        targets = [path + mark + each for each in queries]
        return next((r.allows for r in self._rules if any(map(r.matches, targets))), True)


def _read(text: str) -> tuple[dict[str, _Group], list[str]]:
    """Return the groups for us and for all, each merged, and the sitemaps.

    Only a rule ends a group's list of agents. Other records must not (RFC 9309, section 2.2.4).
    """
    groups: dict[str, _Group] = {}
    current: dict[str, _Group] = {}
    sitemaps, has_rules = [], False
    for line in re.split(r"[\r\n]+", text):
        if not (record := _RECORD.match(line := line.partition("#")[0])):
            continue
        kind, value = record.lastgroup, line[record.end() :].strip()
        if kind == "agent":
            current, has_rules = {} if has_rules else current, False
            if (agent := _AGENT.match(value.lower())) and agent[0] in (PRODUCT_TOKEN, "*"):
                current[agent[0]] = groups.setdefault(agent[0], _Group())
        elif kind == "sitemap":
            sitemaps.append(value)
        elif kind in ("allow", "disallow"):
            has_rules = True
            pattern = _ORIGIN.sub("", value, count=1) or "/" if _ORIGIN.match(value) else value
            for group in current.values() if pattern else ():
                group.rules.append(_Rule.of(pattern, kind == "allow"))
        else:
            for group in current.values():
                group.delay_seconds = max(group.delay_seconds, _seconds(kind, value))
    return groups, sitemaps


def _seconds(kind: str | None, value: str) -> float:
    if kind == "rate":
        rate = _RATE.match(value)
        return int(rate[2]) * _RATE_UNITS.get(rate[3], 1) / int(rate[1]) if rate else 0
    return float(delay[0]) if (delay := _DELAY.match(value)) else 0


def _octets(text: str) -> bytes:
    """Spell a part of an address in the one way that all its percent-encodings share."""
    parts = _KEPT_ESCAPED.split(text)
    return b"".join(
        part.upper().encode() if place % 2 else unquote_to_bytes(part)
        for place, part in enumerate(parts)
    )


def robots_directives(metadata: Mapping[str, Sequence[str]]) -> set[str]:
    """Collect the directives of meta tags and headers that are addressed to us, or to all."""
    directives: set[str] = set()
    for key, values in metadata.items():
        if key.lower() not in _DIRECTIVE_KEYS:
            continue
        for value in values:
            ours = True
            for part in value.lower().split(","):
                if part.strip().startswith("max-"):  # "max-image-preview: none" is not "none".
                    continue
                if addressed := _ADDRESSEE.match(part):
                    ours, part = addressed[1] == PRODUCT_TOKEN, addressed[2]
                if ours:
                    directives.update(part.replace(";", " ").split())
    return directives | {"noindex", "nofollow"} if "none" in directives else directives
