"""What every source is reduced to. Ids are strings; times are seconds since the epoch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum


class FeedState(StrEnum):
    IMPORTED = "imported"  # Known from a file only: there is nothing to fetch.
    ACTIVE = "active"
    PAUSED = "paused"
    GONE = "gone"
    SUSPENDED = "suspended"
    PROTECTED = "protected"


@dataclass(frozen=True, slots=True)
class Post:
    """``reply_to`` and ``repost_of`` hold the ``post_id`` of the post referred to."""

    post_id: str
    published_at: int | None
    title: str | None = None
    text: str | None = None
    url: str | None = None
    author: str | None = None
    reply_to: str | None = None
    repost_of: str | None = None
    reactions: Mapping[str, int] = field(default_factory=dict)
