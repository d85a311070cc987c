"""Who posts, and how others respond. Ids are strings; times are seconds since the epoch."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Profile:
    """``profile_id`` is unique on its platform; ``source`` is what the adapter fetches it by."""

    profile_id: str
    source: str
    handle: str | None = None
    display_name: str | None = None
    description: str | None = None
    url: str | None = None
    follower_count: int | None = None
    post_count: int | None = None
    created_at: int | None = None


@dataclass(frozen=True, slots=True)
class Comment:
    """``parent_id`` is the comment that this one answers, and absent at the first level."""

    comment_id: str
    parent_id: str | None = None
    author: str | None = None
    text: str | None = None
    published_at: int | None = None


@dataclass(frozen=True, slots=True)
class Repost:
    """Where a platform lists only who reposted, ``repost_id`` is that account's id."""

    repost_id: str
    author: str | None = None
    published_at: int | None = None
