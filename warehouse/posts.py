"""Stores fetched posts, each once, and reads them back in the order of arrival."""

from collections.abc import Iterable, Mapping, Sequence

import polars as pl
import sqlalchemy as sa

from nextpoll.posts import Post
from warehouse.database import Connection, insert, insert_rows, storable
from warehouse.datasets import lock_dataset, mark_changed
from warehouse.tables.posts import feeds, posts, reaction_counts

TEXT_COLUMNS = ("title", "text", "url", "author", "reply_to", "repost_of")

_STREAM_SCHEMA = {
    "key": pl.Int64,
    "feed_id": pl.String,
    "post_id": pl.String,
    "published_at": pl.Int64,
    "first_seen_at": pl.Int64,
    **dict.fromkeys(TEXT_COLUMNS, pl.String),
}
_IDS_PER_QUERY = 500


def post_keys(connection: Connection, feed_key: int, post_ids: Iterable[str]) -> dict[str, int]:
    """The keys of those of a feed's posts that are stored."""
    wanted = list(post_ids)
    found: dict[str, int] = {}
    for start in range(0, len(wanted), _IDS_PER_QUERY):
        query = sa.select(posts.c.post_id, posts.c.key).where(
            posts.c.feed_key == feed_key,
            posts.c.post_id.in_(wanted[start : start + _IDS_PER_QUERY]),
        )
        found.update((post_id, key) for post_id, key in connection.execute(query))
    return found


def store_posts(
    connection: Connection, dataset: str, by_feed: Mapping[int, Sequence[Post]], now: int
) -> dict[int, list[Post]]:
    """Store the posts that are new to each feed, and return them. Reactions are refreshed."""
    lock_dataset(connection, dataset)
    new: dict[int, list[Post]] = {}
    for feed_key, found in by_feed.items():
        by_id = {storable(post.post_id) or "": post for post in found}
        known = post_keys(connection, feed_key, by_id)
        new[feed_key] = [post for post_id, post in by_id.items() if post_id not in known]
    rows = [_row(feed_key, post, now) for feed_key, fresh in new.items() for post in fresh]
    columns = ("feed_key", "post_id", "published_at", "first_seen_at", *TEXT_COLUMNS)
    if insert_rows(connection, posts, columns, rows):
        mark_changed(connection, dataset)
    for feed_key, found in by_feed.items():
        _store_reactions(connection, feed_key, [post for post in found if post.reactions], now)
    return new


def posts_after(connection: Connection, dataset: str, cursor: int, limit: int) -> pl.DataFrame:
    """The next posts to have arrived. Pass the last ``key`` as the next cursor; start at 0."""
    columns = [feeds.c.feed_id if name == "feed_id" else posts.c[name] for name in _STREAM_SCHEMA]
    query = (
        sa.select(*columns)
        # "+ 0" keeps the planner on the primary key, instead of sorting the whole dataset.
        .join_from(posts, feeds, posts.c.feed_key + 0 == feeds.c.key)
        .where(feeds.c.dataset == dataset, posts.c.key > cursor)
        .order_by(posts.c.key)
        .limit(limit)
    )
    rows = [tuple(row) for row in connection.execute(query)]
    return pl.DataFrame(rows, schema=_STREAM_SCHEMA, orient="row")


def _row(feed_key: int, post: Post, now: int) -> tuple[int | str | None, ...]:
    texts = (storable(getattr(post, column)) for column in TEXT_COLUMNS)
    return (feed_key, storable(post.post_id), post.published_at, now, *texts)


def _store_reactions(connection: Connection, feed_key: int, found: list[Post], now: int) -> None:
    by_id = {storable(post.post_id) or "": post for post in found}
    rows = [
        {"post_key": key, "kind": kind, "count": count, "observed_at": now}
        for post_id, key in post_keys(connection, feed_key, by_id).items()
        for kind, count in by_id[post_id].reactions.items()
    ]
    if rows:
        statement = insert(connection, reaction_counts)
        latest = {name: statement.excluded[name] for name in ("count", "observed_at")}
        connection.execute(
            statement.on_conflict_do_update(index_elements=["post_key", "kind"], set_=latest), rows
        )
