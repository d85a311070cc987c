"""What users change about single feeds."""

from collections.abc import Mapping

import sqlalchemy as sa

from nextpoll.errors import NextpollError
from nextpoll.posts import FeedState
from warehouse.database import Connection, storable
from warehouse.polling.subscriptions import poll_by
from warehouse.tables.polling import schedules
from warehouse.tables.posts import feeds, profiles


def find_feed(connection: Connection, dataset: str, name: str) -> int:
    """Return the key of the feed with this id or, failing that, address, handle or title."""
    name = storable(name.strip()) or ""
    query = sa.select(feeds.c.key).outerjoin(profiles).where(feeds.c.dataset == dataset).limit(2)
    for matches in (
        feeds.c.feed_id == name,
        feeds.c.source == name,
        profiles.c.handle.in_([name, name.removeprefix("@")]),
        profiles.c.url == name.rstrip("/"),
        feeds.c.title == name,
    ):
        if len(keys := connection.scalars(query.where(matches)).all()) == 1:
            return int(keys[0])
    raise NextpollError(
        f"{name!r} is not one feed of the dataset {dataset}. "
        "Use a feed_id from 'nextpoll export feeds'."
    )


def set_state(connection: Connection, feed_key: int, state: FeedState) -> None:
    changeable = feeds.update().where(feeds.c.key == feed_key, feeds.c.source.is_not(None))
    if not connection.execute(changeable.values(state=state.value)).rowcount:
        raise NextpollError("That feed is known only from a file. To poll it, add its address.")


def override(
    connection: Connection, feed_key: int, changes: Mapping[str, object], now: int
) -> None:
    """Set ``fixed_seconds``, ``fixed_policy`` or ``weight``. The feed is polled at once."""
    statement = schedules.update().filter_by(feed_key=feed_key).values(dict(changes))
    if not connection.execute(statement).rowcount:
        raise NextpollError("That feed is not being polled. Resume it, or add its address, first.")
    poll_by(connection, feed_key, now, "you changed its settings")
