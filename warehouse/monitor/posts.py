"""Reads the posts that a search or an alert has found, for people and programs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from nextpoll.post_text import with_article, with_characters
from nextpoll.stories.summaries import headline
from nextpoll.times import iso
from warehouse.bulk import among
from warehouse.database import Connection
from warehouse.post_queries import FEED_NAME, MAX_CHARACTERS, POST_TIME
from warehouse.search.found import Hit
from warehouse.stories.groupings import find_grouping
from warehouse.stories.reading import headlines
from warehouse.stories.trees import StoredTrees
from warehouse.tables.feeds import post_versions
from warehouse.tables.posts import feeds, posts

# The fields of a post in JSON and CSV.
FIELDS = (
    *("feed_id", "feed_title", "post_id", "published_at", "first_seen_at", "title", "text"),
    *("url", "author", "language", "full_text", "withdrawn_at"),
)
_VERSIONS = sa.select(sa.func.count()).where(post_versions.c.post_key == posts.c.key)
_MOST_VERSIONS = 50


@dataclass(frozen=True)
class StoredPost:
    """A post with its feed. ``at`` is its effective time, and ``versions`` is 0 unless edited."""

    key: int
    at: int
    feed_key: int
    feed_id: str
    feed_title: str
    versions: int
    post_id: str
    published_at: int | None
    first_seen_at: int
    title: str | None
    text: str | None
    url: str | None
    author: str | None
    language: str | None
    full_text: str | None
    withdrawn_at: int | None

    @property
    def body(self) -> str:
        """The part of its text and its article that is searched."""
        own, article = (self.text or "")[:MAX_CHARACTERS], (self.full_text or "")[:MAX_CHARACTERS]
        return with_characters(with_article(own, article, self.title))

    @property
    def headline(self) -> str:
        return headline(self.title or self.body[:1000] or self.url or self.post_id)

    def record(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in FIELDS}
        times = {n: _iso(v) for n, v in values.items() if n.endswith("_at") and v is not None}
        return values | times


class StoryLink(NamedTuple):
    address: int
    size: int
    headline: str


class Version(NamedTuple):
    number: int
    seen_at: int
    title: str | None
    text: str | None


def _iso(seconds: int) -> str | None:
    try:
        return iso(seconds)
    except (ValueError, OverflowError):  # A source may state any year.
        return None


def posts_by_key(
    connection: Connection, dataset: str, keys: Collection[int]
) -> dict[int, StoredPost]:
    """Read those of the posts that are still stored, in the order of ``keys``."""
    own = tuple(StoredPost.__dataclass_fields__)[6:]
    query = (
        sa.select(posts.c.key, POST_TIME, posts.c.feed_key, feeds.c.feed_id, FEED_NAME)
        .add_columns(_VERSIONS.scalar_subquery(), *posts.c[own])
        .select_from(posts.join(feeds, posts.c.feed_key + 0 == feeds.c.key))
        .where(among(connection, posts.c.key, list(keys)), feeds.c.dataset == dataset)
    )
    found = {row[0]: StoredPost(*row) for row in connection.execute(query)} if keys else {}
    return {key: found[key] for key in keys if key in found}


def story_links(
    connection: Connection, dataset: str, story_ids: Collection[int]
) -> dict[int, StoryLink]:
    """Describe stories by the ids that the index has."""
    if not (story_ids and (grouping := find_grouping(connection, dataset))):
        return {}
    found = StoredTrees(connection, grouping.key).stories(story_ids)
    return {
        story.story_id: StoryLink(story.address, story.size, title)
        for story, title in zip(found, headlines(connection, grouping, found), strict=True)
    }


def with_stories(
    connection: Connection, dataset: str, hits: Sequence[Hit]
) -> list[tuple[Hit, StoredPost, StoryLink | None]]:
    found = posts_by_key(connection, dataset, [hit.key for hit in hits])
    stories = story_links(connection, dataset, {hit.story_id for hit in hits if hit.story_id})
    return [
        (hit, found[hit.key], stories.get(hit.story_id or 0)) for hit in hits if hit.key in found
    ]


def records(connection: Connection, dataset: str, hits: Sequence[Hit]) -> list[dict[str, Any]]:
    """Return ``FIELDS`` and ``story_id``, which is the story's address."""
    return [
        post.record() | {"story_id": story and story.address}
        for _, post, story in with_stories(connection, dataset, hits)
    ]


def arrival_times(connection: Connection, keys: list[int]) -> list[tuple[int, int]]:
    """Return each post's effective time, and when it was first seen."""
    query = sa.select(POST_TIME, posts.c.first_seen_at).where(among(connection, posts.c.key, keys))
    return [(at, seen_at) for at, seen_at in connection.execute(query)]


def latest_versions(connection: Connection, post_key: int) -> list[Version]:
    query = sa.select(*post_versions.c[Version._fields]).filter_by(post_key=post_key)
    latest = query.order_by(post_versions.c.number.desc()).limit(_MOST_VERSIONS)
    return list(map(Version._make, connection.execute(latest)))
