"""Marks the posts that their source has withdrawn, and erases them where its terms demand it."""

from collections.abc import Collection, Mapping, Sequence

import orjson
import sqlalchemy as sa

from nextpoll.feeds.vanishing import vanished
from nextpoll.posts import Change, Post
from warehouse.database import Connection, chunks, insert_rows
from warehouse.feeds.changes import log_changes
from warehouse.posts import post_heads
from warehouse.tables.collection import raw_responses
from warehouse.tables.feeds import articles, newest_pages, post_versions
from warehouse.tables.imports import IS_STORED
from warehouse.tables.posts import comments, datasets, feeds, posts

# Their terms oblige whoever keeps a copy to follow deletions.
ERASING_PLATFORMS = ("x", "youtube")
# The columns of a post that hold what it says.
BLANKED = dict.fromkeys(("title", "text", "full_text", "links"))
# Of a longer page, only the first so many entries are watched.
_MOST_WATCHED = 2000


def withdraw(connection: Connection, dataset: str, post_keys: Collection[int], now: int) -> None:
    for chunk in chunks(post_keys):
        query = sa.select(posts.c.key, posts.c.feed_key, feeds.c.platform).join_from(posts, feeds)
        rows = connection.execute(
            query.where(posts.c.key.in_(chunk), posts.c.withdrawn_at.is_(None))
        ).all()
        keys = [row.key for row in rows]
        connection.execute(posts.update().where(posts.c.key.in_(keys)).values(withdrawn_at=now))
        if erased := {row.key: row.feed_key for row in rows if row.platform in ERASING_PLATFORMS}:
            _erase(connection, dataset, erased)
        log_changes(connection, dataset, Change.WITHDRAWN, dict.fromkeys(keys), now)


def restore(connection: Connection, dataset: str, post_keys: Collection[int], now: int) -> None:
    for chunk in chunks(post_keys):
        connection.execute(posts.update().where(posts.c.key.in_(chunk)).values(withdrawn_at=None))
    log_changes(connection, dataset, Change.RESTORED, dict.fromkeys(post_keys), now)


def follow_newest_pages(
    connection: Connection,
    dataset: str,
    pages: Mapping[int, Sequence[str]],
    first: Collection[int],
    now: int,
) -> None:
    """Keep the ids on each feed's newest page, and withdraw those that have vanished from it.

    ``first`` are the feeds that had no posts before.
    """
    earlier: dict[int, str] = {}
    for chunk in chunks(key for key in pages if key not in first):
        query = sa.select(newest_pages).where(newest_pages.c.feed_key.in_(chunk))
        earlier.update(connection.execute(query).all())
    rows = []
    for feed_key, ids in pages.items():
        if (listed := orjson.dumps(ids[:_MOST_WATCHED]).decode()) == earlier.get(feed_key):
            continue
        rows.append((feed_key, listed))
        before = orjson.loads(earlier.get(feed_key, "[]"))
        if not set(ids).issuperset(before):
            heads = post_heads(connection, feed_key, before)
            gone = vanished(before, ids, {name: head.published_at for name, head in heads.items()})
            withdraw(connection, dataset, [heads[name].key for name in gone if name in heads], now)
    insert_rows(connection, newest_pages, ("feed_key", "post_ids"), rows, replace=True)


def left_out(connection: Connection, feed_key: int, page: Sequence[Post]) -> list[int]:
    """Return the stored posts that belong on a page of a complete timeline, and are not on it."""
    times = [post.published_at for post in page if post.published_at is not None]
    if not times or times != sorted(times, reverse=True):
        return []
    query = sa.select(posts.c.post_id, posts.c.key).where(
        posts.c.feed_key == feed_key,
        posts.c.published_at.between(times[-1] + 1, times[0] - 1),
        ~sa.exists().where(post_versions.c.post_key == posts.c.key),  # An edit moves a post.
        IS_STORED,
    )
    listed = {post.post_id for post in page}
    return [key for post_id, key in connection.execute(query) if post_id not in listed]


def _erase(connection: Connection, dataset: str, feed_keys: Mapping[int, int]) -> None:
    """Erase the text of posts, given with their feeds, and the responses that hold it."""
    keys = list(feed_keys)
    connection.execute(posts.update().where(posts.c.key.in_(keys)).values(BLANKED))
    connection.execute(comments.update().where(comments.c.post_key.in_(keys)).values(text=None))
    for table in (post_versions, articles):
        connection.execute(table.delete().where(table.c.post_key.in_(keys)))
    holding = raw_responses.c.feed_key.in_(set(feed_keys.values()))
    connection.execute(raw_responses.delete().where(holding))
    connection.execute(datasets.update().filter_by(name=dataset).values(has_stale_copies=True))
