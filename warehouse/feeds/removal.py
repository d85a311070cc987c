"""Deletes a feed's data, and what has been kept for long enough."""

import re
import zlib
from collections.abc import Sequence

import sqlalchemy as sa

from nextpoll.errors import NextpollError
from warehouse.database import Connection, Database
from warehouse.datasets import lock_dataset, mark_changed
from warehouse.polling.overrides import find_feed
from warehouse.stories.groupings import discard_stories, discard_story_index, remove_index_files
from warehouse.tables.collection import raw_responses, search_hits
from warehouse.tables.posts import comments, feeds, posts, profiles
from warehouse.workspace import Workspace

_RESPONSES_PER_TRANSACTION = 2000


def delete_feeds(
    workspace: Workspace, dataset: str, names: Sequence[str], post_ids: Sequence[str] = ()
) -> dict[str, int]:
    """Delete the feeds, or only these posts of them, and count the posts. All go or none."""
    with workspace.database.write() as connection:
        by_key = {find_feed(connection, dataset, name): name for name in names}
        lock_dataset(connection, dataset)
        deleted = {
            name: _delete_posts(connection, key, set(post_ids))
            if post_ids
            else _delete_feed(connection, dataset, key)
            for key, name in by_key.items()
        }
        mark_changed(connection, dataset)
        discard_stories(connection, dataset)
    _remove_copies(workspace, dataset)
    return deleted


def expire_text(
    workspace: Workspace, dataset: str, before: float, platform: str | None = None
) -> dict[str, int]:
    """Blank the text first seen before that time, and delete the responses that still hold it.

    Ids, times and counts stay, so the study and polling work as before.
    """
    chosen = sa.select(feeds.c.key).where(feeds.c.dataset == dataset)
    responses = [raw_responses.c.dataset == dataset]
    if platform:
        chosen = chosen.where(feeds.c.platform == platform)
        responses.append(raw_responses.c.platform == platform)
    old_posts = posts.update().where(
        posts.c.feed_key.in_(chosen),
        posts.c.first_seen_at < before,
        posts.c.title.is_not(None) | posts.c.text.is_not(None),
    )
    old_comments = comments.update().where(
        comments.c.post_key.in_(sa.select(posts.c.key).where(posts.c.feed_key.in_(chosen))),
        comments.c.first_seen_at < before,
        comments.c.text.is_not(None),
    )
    expired = {"responses": expire_responses(workspace.database, before, *responses)}
    with workspace.database.write() as connection:
        lock_dataset(connection, dataset)
        expired["posts"] = connection.execute(old_posts.values(title=None, text=None)).rowcount
        expired["comments"] = connection.execute(old_comments.values(text=None)).rowcount
        if expired["posts"]:
            mark_changed(connection, dataset)
            discard_story_index(connection, dataset)
    if expired["posts"]:
        _remove_copies(workspace, dataset)
    return expired


def expire_responses(database: Database, before: float, *where: sa.ColumnElement[bool]) -> int:
    old = sa.select(raw_responses.c.key).where(raw_responses.c.received_at < before, *where)
    some = raw_responses.c.key.in_(old.limit(_RESPONSES_PER_TRANSACTION))
    total = 0
    while True:
        with database.write() as connection:
            deleted = connection.execute(raw_responses.delete().where(some)).rowcount
        total += deleted
        if deleted < _RESPONSES_PER_TRANSACTION:
            return total


def _remove_copies(workspace: Workspace, dataset: str) -> None:
    """The files that hold the posts' text. The next run of their asset makes them anew."""
    for asset in ("posts", "feed_features"):
        workspace.artifacts.remove(f"{asset}/{dataset}.parquet")
    remove_index_files(workspace, dataset)


def _delete_feed(connection: Connection, dataset: str, feed_key: int) -> int:
    """Its profile goes too, unless another dataset has watched or found it."""
    deleted = connection.scalar(sa.select(sa.func.count()).where(posts.c.feed_key == feed_key))
    feed = feeds.delete().where(feeds.c.key == feed_key)
    platform, key = connection.execute(feed.returning(feeds.c.platform, feeds.c.profile_key)).one()
    if key is not None:
        hits = search_hits.c.profile_key == key
        own_hits = search_hits.delete().where(hits, search_hits.c.dataset == dataset)
        for source in set(connection.scalars(own_hits.returning(search_hits.c.source))):
            _delete_searches_naming(connection, dataset, platform, source)
        unused = ~sa.exists().where(hits), ~sa.exists().where(feeds.c.profile_key == key)
        connection.execute(profiles.delete().where(profiles.c.key == key, *unused))
    return deleted or 0


def _delete_posts(connection: Connection, feed_key: int, post_ids: set[str]) -> int:
    """The feed's raw responses go too, as they would bring the posts back."""
    for post_id in post_ids:
        post = posts.delete().where(posts.c.feed_key == feed_key, posts.c.post_id == post_id)
        if not connection.execute(post).rowcount:
            raise NextpollError(
                f"The feed has no post {post_id!r}. Look its id up with 'nextpoll export posts'."
            )
    connection.execute(raw_responses.delete().where(raw_responses.c.feed_key == feed_key))
    return len(post_ids)


def _delete_searches_naming(
    connection: Connection, dataset: str, platform: str, source: str
) -> None:
    raw = raw_responses.c
    searches = sa.select(raw.key, raw.body).where(
        raw.dataset == dataset, raw.platform == platform, raw.feed_key.is_(None)
    )
    name = re.compile(rb"\b%s\b" % re.escape(source.encode()))
    rows = connection.execute(searches, execution_options={"yield_per": 100})
    for key in [key for key, body in rows if name.search(zlib.decompress(body))]:
        connection.execute(raw_responses.delete().where(raw.key == key))
