"""What users change about single feeds."""

from collections.abc import Mapping

from nextpoll.errors import NextpollError
from nextpoll.posts import FeedState
from warehouse.database import Connection
from warehouse.polling.schedules import poll_by
from warehouse.tables.polling import schedules
from warehouse.tables.posts import feeds


def set_state(connection: Connection, feed_key: int, state: FeedState, insist: bool = True) -> None:
    changeable = feeds.update().where(feeds.c.key == feed_key, feeds.c.source.is_not(None))
    if not connection.execute(changeable.values(state=state.value)).rowcount and insist:
        raise NextpollError("That feed is known only from a file. To poll it, add its address.")


def override(
    connection: Connection,
    feed_key: int,
    changes: Mapping[str, object],
    now: int,
    insist: bool = True,
) -> None:
    """Set ``fixed_seconds``, ``fixed_policy`` or ``weight``. The feed is polled at once."""
    statement = schedules.update().filter_by(feed_key=feed_key).values(dict(changes))
    if not connection.execute(statement).rowcount and insist:
        raise NextpollError("That feed is not being polled. Resume it, or add its address, first.")
    poll_by(connection, feed_key, now, "you changed its settings")
