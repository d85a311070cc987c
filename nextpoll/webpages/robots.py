"""What a site asks of robots: robots.txt (RFC 9309), meta tags and ``X-Robots-Tag``."""

import codecs
import re
from collections.abc import Mapping, Sequence

from protego import Protego

from nextpoll.settings import PRODUCT_TOKEN
from nextpoll.webpages.urls import canonical_url

MAX_ROBOTS_BYTES = 512 * 1024  # The RFC asks for at least 500 KiB.

_AGENT = re.compile(r"[ \t]*user-agent[ \t]*:[ \t]*([a-z_-]+)", re.IGNORECASE)
_DIRECTIVE_KEYS = frozenset({"robots", PRODUCT_TOKEN, "http-equiv:robots", "header:x-robots-tag"})
_ADDRESSEE = re.compile(r"\s*(?!unavailable_after)([a-z][\w-]*)\s*:(.*)")


class Robots:
    """One origin's robots.txt. With no ``body``, everything is allowed."""

    def __init__(self, origin: str, body: bytes = b"") -> None:
        if len(body) > MAX_ROBOTS_BYTES:
            body = body[:MAX_ROBOTS_BYTES].rpartition(b"\n")[0]
        wide = body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = body.decode("utf-16" if wide else "utf-8-sig", "replace")
        self._rules = Protego.parse("\n".join(map(_with_exact_agent, text.splitlines())))
        self._origin = origin

    def allows(self, url: str) -> bool:
        return self._rules.can_fetch(url, PRODUCT_TOKEN)

    @property
    def delay_seconds(self) -> float:
        """The longer of ``Crawl-delay`` and what ``Request-rate`` comes to."""
        rate = self._rules.request_rate(PRODUCT_TOKEN)
        delay = self._rules.crawl_delay(PRODUCT_TOKEN) or 0.0
        return max(delay, rate.seconds / rate.requests) if rate else delay

    @property
    def sitemaps(self) -> list[str]:
        found = (canonical_url(each, f"{self._origin}/") for each in self._rules.sitemaps)
        return list(dict.fromkeys(filter(None, found)))


def _with_exact_agent(line: str) -> str:
    """Rewrite an agent's name, or Protego takes "next" for ours, and "nextpoll/1.0" not."""
    if (agent := _AGENT.match(line)) is None:
        return line
    return f"User-agent: {PRODUCT_TOKEN if agent[1].lower() == PRODUCT_TOKEN else 'another'}"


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
