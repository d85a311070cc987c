"""What every source is reduced to. Ids are strings; times are seconds since the epoch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


class FeedState(StrEnum):
    IMPORTED = "imported"  # Known from a file only: there is nothing to fetch.
    ACTIVE = "active"
    PAUSED = "paused"
    GONE = "gone"
    SUSPENDED = "suspended"
    PROTECTED = "protected"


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


def is_credible(published_at: Any, first_seen_at: Any) -> Any:
    """Say whether a post's date can be true: not before 1970, nor after the post was seen.

    A post's effective time is its date if so, and otherwise when it was first seen. This takes
    numbers, Polars expressions and SQL columns alike; of the last two, no date gives null.
    """
    return (published_at >= 0) & (published_at <= first_seen_at)
