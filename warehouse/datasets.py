"""Lists, locks and marks datasets, and adds feeds to them."""

import uuid

import sqlalchemy as sa

from nextpoll.errors import NextpollError
from nextpoll.names import checked_name
from nextpoll.posts import FeedState
from warehouse.database import Connection, insert, is_sqlite, storable
from warehouse.tables.imports import unfinished_import
from warehouse.tables.posts import datasets, feeds

SAMPLE_PLATFORM = "sample"
# It holds the new feeds of an unfinished import. No user's dataset can have this name.
HIDDEN_DATASET = "(importing)"
_POSTGRES_LOCKS = 0x64617461


def dataset_names(connection: Connection) -> list[str]:
    names = sa.select(datasets.c.name).where(datasets.c.name != HIDDEN_DATASET)
    return list(connection.scalars(names.order_by(datasets.c.name)))


def require_dataset(connection: Connection, dataset: str) -> None:
    if dataset not in dataset_names(connection):
        raise NextpollError(f"There is no dataset {dataset}. Add feeds with 'nextpoll add'.")


def dataset_revision(connection: Connection, dataset: str) -> int:
    """Give a number that rises whenever the dataset's posts change, and is 0 before it has any."""
    return connection.scalar(sa.select(datasets.c.revision).where(datasets.c.name == dataset)) or 0


def lock_dataset(connection: Connection, dataset: str) -> None:
    """Create the dataset if need be, and keep other writers of its posts out until commit.

    That makes the keys of its posts rise in commit order on PostgreSQL too, so a reader that
    follows them as a cursor misses none.
    """
    name = checked_name(dataset)
    keep_writers_out(connection, name)
    connection.execute(insert(connection, datasets).values(name=name).on_conflict_do_nothing())


def keep_writers_out(connection: Connection, dataset: str) -> None:
    """Take the lock of ``lock_dataset``, without creating the dataset."""
    if not is_sqlite(connection):
        lock = sa.func.pg_advisory_xact_lock(_POSTGRES_LOCKS, sa.func.hashtext(dataset))
        connection.execute(sa.select(lock))


def mark_changed(connection: Connection, dataset: str) -> None:
    connection.execute(
        datasets.update().where(datasets.c.name == dataset).values(revision=datasets.c.revision + 1)
    )


def holds_sample(connection: Connection, dataset: str) -> bool:
    # The sample is only ever alone in a dataset, so one feed tells, and no scan is needed.
    any_one = sa.select(feeds.c.platform).where(feeds.c.dataset == dataset).limit(1)
    return bool(connection.scalar(any_one) == SAMPLE_PLATFORM)


def outdate_index(connection: Connection, dataset: str) -> None:
    """Have the search index built again, after a change to posts that it cannot follow."""
    ours = datasets.update().where(datasets.c.name == dataset)
    connection.execute(ours.values(index_token=uuid.uuid4().hex))


def drop_sample(connection: Connection, dataset: str) -> bool:
    """Remove the built-in sample before a user's own feeds arrive; say whether it was there."""
    sample = feeds.delete().where(feeds.c.dataset == dataset, feeds.c.platform == SAMPLE_PLATFORM)
    if not holds_sample(connection, dataset):
        return False
    connection.execute(sample)
    outdate_index(connection, dataset)
    mark_changed(connection, dataset)
    return True


def add_feed(
    connection: Connection,
    dataset: str,
    feed_id: str,
    *,
    platform: str,
    source: str,
    now: int,
    base_url: str | None = None,
    title: str | None = None,
    profile_key: int | None = None,
) -> int:
    """Watch a feed and return its key. One that was only imported so far becomes active."""
    lock_dataset(connection, dataset)
    drop_sample(connection, dataset)
    _adopt_hidden_feed(connection, dataset, feed_id)
    values = {
        "platform": platform,
        "state": FeedState.ACTIVE.value,
        "source": source,
        "base_url": base_url,
        "title": storable(title),
        "profile_key": profile_key,
    }
    connection.execute(
        insert(connection, feeds)
        .values(dataset=dataset, feed_id=feed_id, added_at=now, **values)
        .on_conflict_do_update(
            index_elements=["dataset", "feed_id"],
            set_=values,
            where=feeds.c.state == FeedState.IMPORTED.value,
        )
    )
    found = sa.select(feeds.c.key).where(feeds.c.dataset == dataset, feeds.c.feed_id == feed_id)
    return int(connection.execute(found).scalar_one())


def _adopt_hidden_feed(connection: Connection, dataset: str, feed_id: str) -> None:
    """Take the feed from an unfinished import that brings it too. Its posts there stay hidden."""
    importing = sa.exists().where(unfinished_import.c.dataset == dataset)
    hidden = feeds.update().filter_by(dataset=HIDDEN_DATASET, feed_id=feed_id).where(importing)
    connection.execute(hidden.where(feeds.c.platform != SAMPLE_PLATFORM).values(dataset=dataset))
