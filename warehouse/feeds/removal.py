"""Deletes a feed's data, and what has been kept for long enough.

``copies`` are the names of the assets whose tables hold the text of posts.
"""

import re
import zlib
from collections import Counter
from collections.abc import Sequence

import sqlalchemy as sa

from nextpoll.errors import NextpollError
from nextpoll.posts import Post
from nextpoll.times import DAY
from warehouse.database import Connection, Database, chunks
from warehouse.datasets import dataset_names, lock_dataset, mark_changed, outdate_index
from warehouse.feeds.articles import leave_expired
from warehouse.feeds.finding import feeds_as_named
from warehouse.feeds.revisions import posts_alike
from warehouse.feeds.tombstones import leave_tombstones
from warehouse.feeds.withdrawals import BLANKED
from warehouse.posts import forget_post_counts
from warehouse.search.folders import remove_index_files
from warehouse.stories.edits import discard_stories, note_expiry
from warehouse.study.removal import Removal, remove_from_studies
from warehouse.study.shelf import Shelf
from warehouse.tables.collection import raw_responses, search_hits
from warehouse.tables.feeds import articles, newest_pages, post_versions
from warehouse.tables.imports import IS_STORED
from warehouse.tables.posts import comments, datasets, feeds, posts, profiles
from warehouse.workspace import Workspace

_RESPONSES_PER_TRANSACTION = 2000


def delete_feeds(
    workspace: Workspace,
    dataset: str,
    names: Sequence[str],
    post_ids: Sequence[str] = (),
    *,
    copies: Sequence[str],
) -> dict[str, int]:
    """Delete the feeds, or only these posts of them, and count the posts. All go or none."""
    with workspace.database.write() as connection:
        by_key = feeds_as_named(connection, dataset, names)
        lock_dataset(connection, dataset)
        ids = sa.select(feeds.c.key, feeds.c.feed_id).filter_by(dataset=dataset)
        feed_ids = [feed_id for key, feed_id in connection.execute(ids) if key in by_key]
        deleted = {
            name: _delete_posts(connection, key, set(post_ids))
            if post_ids
            else _delete_feed(connection, dataset, key)
            for key, name in by_key.items()
        }
        mark_changed(connection, dataset)
        forget_post_counts(connection, dataset, by_key)
        discard_stories(connection, dataset)
        outdate_index(connection, dataset)
    _remove_copies(workspace, dataset, copies, Removal(feed_ids, post_ids))
    return deleted


def apply_retention(workspace: Workspace, now: float, *, copies: Sequence[str]) -> Counter[str]:
    """Apply ``[retention]`` to all datasets, and count the responses, posts and comments."""
    retention, database = workspace.config.retention, workspace.database
    expired = Counter(posts=0, comments=0)
    expired["responses"] = _expire_responses(database, now - retention.raw_days * DAY)
    with database.read() as connection:
        names = dataset_names(connection)
    for dataset in names:
        remove_stale_copies(workspace, dataset, copies=copies)
    for platform, days in retention.text_days.items():
        for dataset in names:
            before = now - days * DAY
            expired.update(expire_text(workspace, dataset, before, platform, copies=copies))
    return expired


def remove_stale_copies(workspace: Workspace, dataset: str, *, copies: Sequence[str]) -> None:
    """Remove the files that may still hold the text of posts that were erased as withdrawn."""
    is_stale = (datasets.c.name == dataset) & datasets.c.has_stale_copies
    with workspace.database.read() as connection:
        revision = connection.scalar(sa.select(datasets.c.revision).where(is_stale))
    if revision is not None:
        erased = sa.select(feeds.c.feed_id, posts.c.post_id).join_from(feeds, posts)
        erased = erased.where(feeds.c.dataset == dataset, IS_STORED, posts.c.text.is_(None))
        with workspace.database.read() as connection:
            withdrawn = connection.execute(erased.where(posts.c.withdrawn_at.is_not(None))).all()
        _remove_copies(workspace, dataset, copies, Removal.of_text(withdrawn))
        with workspace.database.write() as connection:
            unchanged = datasets.update().where(is_stale, datasets.c.revision == revision)
            connection.execute(unchanged.values(has_stale_copies=False))


def expire_text(
    workspace: Workspace,
    dataset: str,
    before: float,
    platform: str | None = None,
    *,
    copies: Sequence[str],
) -> dict[str, int]:
    """Blank the text first seen before that time, and delete the responses that still hold it.

    Versions and article text go with it. Ids, times and counts stay, so the study and polling work
    as before.
    """
    chosen = sa.select(feeds.c.key).where(feeds.c.dataset == dataset)
    responses = [raw_responses.c.dataset == dataset]
    if platform:
        chosen = chosen.where(feeds.c.platform == platform)
        responses.append(raw_responses.c.platform == platform)
    old_posts = posts.update().where(
        posts.c.feed_key.in_(chosen),
        posts.c.first_seen_at < before,
        IS_STORED,
        sa.or_(*(posts.c[name].is_not(None) for name in BLANKED)),
    )
    is_old = sa.exists().where(posts.c.feed_key.in_(chosen), posts.c.first_seen_at < before)
    old_comments = comments.update().where(
        comments.c.post_key.in_(sa.select(posts.c.key).where(posts.c.feed_key.in_(chosen))),
        comments.c.first_seen_at < before,
        comments.c.text.is_not(None),
    )
    expired = {"responses": _expire_responses(workspace.database, before, *responses)}
    with workspace.database.write() as connection:
        lock_dataset(connection, dataset)
        feed_ids = connection.scalars(chosen.with_only_columns(feeds.c.feed_id)).all()
        expired["posts"] = connection.execute(old_posts.values(BLANKED)).rowcount
        connection.execute(
            post_versions.delete().where(is_old.where(posts.c.key == post_versions.c.post_key))
        )
        leave_expired(connection, is_old.where(posts.c.key == articles.c.post_key))
        expired["comments"] = connection.execute(old_comments.values(text=None)).rowcount
        if expired["posts"]:
            mark_changed(connection, dataset)
            note_expiry(connection, dataset)
            outdate_index(connection, dataset)
    if expired["posts"]:
        _remove_copies(workspace, dataset, copies, Removal.of_old_text(feed_ids, before))
    return expired


def _expire_responses(database: Database, before: float, *where: sa.ColumnElement[bool]) -> int:
    old = sa.select(raw_responses.c.key).where(raw_responses.c.received_at < before, *where)
    some = raw_responses.c.key.in_(old.limit(_RESPONSES_PER_TRANSACTION))
    total = 0
    while True:
        with database.write() as connection:
            deleted = connection.execute(raw_responses.delete().where(some)).rowcount
        total += deleted
        if deleted < _RESPONSES_PER_TRANSACTION:
            return total


def _remove_copies(
    workspace: Workspace, dataset: str, assets: Sequence[str], removal: Removal
) -> None:
    """Remove the files that hold the posts' text. The next run of their asset makes them anew."""
    remove_from_studies(Shelf(workspace, dataset), removal, assets)
    for asset in assets:
        workspace.artifacts.remove(f"{asset}/{dataset}.parquet")
    remove_index_files(workspace, dataset)


def _delete_feed(connection: Connection, dataset: str, feed_key: int) -> int:
    """Delete a feed, and its profile unless another dataset has watched or found that."""
    deleted = connection.scalar(
        sa.select(sa.func.count()).where(posts.c.feed_key == feed_key, IS_STORED)
    )
    ours = feeds.c.key == feed_key
    feed = connection.execute(sa.select(feeds.c.platform, feeds.c.profile_key).where(ours)).one()
    connection.execute(feeds.delete().where(ours))
    if (key := feed.profile_key) is not None:
        hits = search_hits.c.profile_key == key
        own_hits = hits & (search_hits.c.dataset == dataset)
        for source in set(connection.scalars(sa.select(search_hits.c.source).where(own_hits))):
            _delete_searches_naming(connection, dataset, feed.platform, source)
        connection.execute(search_hits.delete().where(own_hits))
        unused = ~sa.exists().where(hits), ~sa.exists().where(feeds.c.profile_key == key)
        connection.execute(profiles.delete().where(profiles.c.key == key, *unused))
    return deleted or 0


def _delete_posts(connection: Connection, feed_key: int, post_ids: set[str]) -> int:
    """Delete posts and leave their tombstones. The feed's raw responses hold them, and go too."""
    wanted = [Post(post_id, None) for post_id in post_ids]
    found = posts_alike(connection, feed_key, wanted, by=["post_id"])
    if missing := post_ids - {post.post_id for post in found}:
        raise NextpollError(
            f"The feed has no post {min(missing)!r}. Look its id up with 'nextpoll export posts'."
        )
    leave_tombstones(connection, feed_key, found)
    for chunk in chunks(post_ids):
        connection.execute(
            posts.delete().filter_by(feed_key=feed_key).where(posts.c.post_id.in_(chunk))
        )
    for table in (raw_responses, newest_pages):
        connection.execute(table.delete().where(table.c.feed_key == feed_key))
    return len(found)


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
