"""What every source is reduced to. Ids are strings; times are seconds since the epoch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

# Stands between a post's own words and its article's, where both are read as one text.
ARTICLE_BREAK = "\n\f"


class FeedState(StrEnum):
    IMPORTED = "imported"  # Known from a file only: there is nothing to fetch.
    ACTIVE = "active"
    PAUSED = "paused"
    GONE = "gone"
    SUSPENDED = "suspended"
    PROTECTED = "protected"


class Change(StrEnum):
    """What can happen to a post that is stored."""

    EDITED = "edited"
    WITHDRAWN = "withdrawn"
    RESTORED = "restored"  # It was marked as withdrawn, and its source lists it again.
    COMPLETED = "completed"  # It got its article's text, or a title or text that it lacked.


@dataclass(frozen=True, slots=True)
class Enclosure:
    """A file that comes with a post: its address, its media type and its length in bytes."""

    url: str
    type: str | None = None
    length: int | None = None


class Carried(NamedTuple):
    """What a post carries besides its text. ``links`` are those in its text."""

    language: str | None = None
    categories: tuple[str, ...] = ()
    enclosures: tuple[Enclosure, ...] = ()
    links: tuple[str, ...] = ()


NOTHING_CARRIED = Carried()


@dataclass(frozen=True, slots=True)
class Post:
    """A post of any source. ``reply_to`` and ``repost_of`` hold another post's ``post_id``."""

    post_id: str
    published_at: int | None
    title: str | None = None
    text: str | None = None
    url: str | None = None
    author: str | None = None
    reply_to: str | None = None
    repost_of: str | None = None
    reactions: Mapping[str, int] = field(default_factory=dict)
    carried: Carried = NOTHING_CARRIED


def is_credible(published_at: Any, first_seen_at: Any) -> Any:
    """Say whether a post's date can be true: not before 1970, nor after the post was seen.

    A post's effective time is its date if so, and otherwise when it was first seen. This takes
    numbers, Polars expressions and SQL columns alike; of the last two, no date gives null.
    """
    return (published_at >= 0) & (published_at <= first_seen_at)
