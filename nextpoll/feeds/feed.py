"""Holds what a feed document says, whatever its format."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urljoin

from nextpoll.posts import Post

MAX_ENTRIES = 100_000
MAX_URL_LENGTH = 4096


@dataclass(frozen=True, slots=True)
class FeedEntry(Post):
    """A post of a feed. Without ``has_guid``, its ``post_id`` stands in for the publisher's."""

    has_guid: bool = True
    comments_url: str | None = None


@dataclass(frozen=True, slots=True)
class Feed:
    entries: Sequence[FeedEntry]
    title: str | None = None
    next_url: str | None = None
    self_url: str | None = None
    hub_url: str | None = None
    generator: str = ""
    finished: bool = False
    # Where the publisher says that the feed goes on.
    new_url: str | None = None
    # What was skipped, repaired or assumed in reading it, in sentences.
    notes: Sequence[str] = ()
    # The ids of entries that the publisher says are deleted (RFC 6721).
    deleted_ids: Sequence[str] = ()
    # How long the publisher asks readers to stay away, and in which hours of the week (UTC,
    # from Monday), as bits.
    ttl_seconds: int = 0
    skipped_hours: int = 0


def absolute_url(reference: str | None, base: str) -> str | None:
    """Return the absolute form of a reference, if it leads to the web."""
    url = (reference or "").strip()
    try:
        if url and not url.startswith(("https://", "http://")):
            url = urljoin(base, url)
    except ValueError:
        return None
    is_web = url[:8].lower().startswith(("https://", "http://"))
    return url if is_web and len(url) <= MAX_URL_LENGTH else None
