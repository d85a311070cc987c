"""Who posts, and how others respond. Ids are strings; times are seconds since the epoch."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Profile:
    """An account. ``profile_id`` is unique on its platform, and ``source`` fetches it."""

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
    """A comment on a post. ``parent_id`` is the comment that it answers, if any."""

    comment_id: str
    parent_id: str | None = None
    author: str | None = None
    text: str | None = None
    published_at: int | None = None


@dataclass(frozen=True, slots=True)
class Repost:
    """A repost. Where a platform lists only who reposted, ``repost_id`` is that account's id."""

    repost_id: str
    author: str | None = None
    published_at: int | None = None
