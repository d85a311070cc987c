"""Where each platform's stream has got to, and who listens to it."""

from collections.abc import Mapping
from dataclasses import dataclass

import sqlalchemy as sa

from nextpoll.polling.ways import STREAM_LAPSE_SECONDS
from nextpoll.posts import FeedState
from warehouse.database import Connection, insert, record_from
from warehouse.datasets import lock_dataset
from warehouse.polling.schedules import poll_where
from warehouse.tables.polling import schedules
from warehouse.tables.posts import feeds
from warehouse.tables.watching import streams


@dataclass(frozen=True, slots=True)
class Position:
    """Part of a row of the table ``streams``, which explains the fields."""

    cursor: int | None
    event_at: int | None
    live_at: int | None


def is_live(now: int | sa.BindParameter[int]) -> sa.ColumnElement[bool]:
    return streams.c.live_at.between(now - STREAM_LAPSE_SECONDS, now + STREAM_LAPSE_SECONDS)


_LIVE = sa.select(streams.c.platform).where(
    streams.c.dataset == sa.bindparam("dataset"), is_live(sa.bindparam("now", type_=sa.BigInteger))
)


def live_platforms(connection: Connection, dataset: str, now: int) -> set[str]:
    return set(connection.scalars(_LIVE, {"dataset": dataset, "now": now}))


def claim_stream(
    connection: Connection, dataset: str, platform: str, url: str, holder: str
) -> Position | None:
    """Take a stream, and say where it was left. None if another poller listens to it."""
    lock_dataset(connection, dataset)
    key = {"dataset": dataset, "platform": platform}
    connection.execute(insert(connection, streams).values(**key, url=url).on_conflict_do_nothing())
    ours = streams.update().filter_by(**key)
    ours = ours.where(streams.c.holder.is_(None) | (streams.c.holder == holder))
    connection.execute(ours.where(streams.c.url != url).values(cursor=None, event_at=None))
    if not connection.execute(ours.values(holder=holder, url=url)).rowcount:
        return None
    return record_from(Position, connection.execute(sa.select(streams).filter_by(**key)).one())


def note_stream(
    connection: Connection, dataset: str, platform: str, holder: str, values: Mapping[str, object]
) -> bool:
    """Change a stream's row, and say whether it is still this holder's."""
    statement = streams.update().filter_by(dataset=dataset, platform=platform, holder=holder)
    return bool(connection.execute(statement.values(dict(values))).rowcount)


def streamed_feeds(connection: Connection, dataset: str, platform: str) -> dict[str, int]:
    """Return the keys of the feeds that a stream is to tell of, by source."""
    query = (
        sa.select(feeds.c.source, feeds.c.key)
        .join_from(schedules, feeds)
        .where(schedules.c.dataset == dataset, schedules.c.platform == platform)
        .where(feeds.c.state == FeedState.ACTIVE.value)
    )
    return dict(connection.execute(query).all())


def catch_up(connection: Connection, dataset: str, platform: str, now: int, reason: str) -> None:
    """Have the timelines read, back to what their last polls knew."""
    is_active = sa.exists().where(
        feeds.c.key == schedules.c.feed_key, feeds.c.state == FeedState.ACTIVE.value
    )
    ours = (schedules.c.dataset == dataset) & (schedules.c.platform == platform)
    poll_where(connection, ours & is_active, now, reason)


def platforms_with_streams(connection: Connection, dataset: str) -> list[str]:
    return list(connection.scalars(sa.select(streams.c.platform).filter_by(dataset=dataset)))


def forget_stream(connection: Connection, dataset: str, platform: str) -> None:
    """Forget a stream that the settings no longer name, once polls have taken over from it."""
    connection.execute(streams.delete().filter_by(dataset=dataset, platform=platform, live_at=None))


def hand_over_to_polls(connection: Connection, dataset: str, platform: str, now: int) -> None:
    """Make a platform's feeds due if they still rely on a stream that is no longer heard."""
    lock_dataset(connection, dataset)
    lapsed = streams.update().filter_by(dataset=dataset, platform=platform).where(~is_live(now))
    if connection.execute(lapsed.values(live_at=None)).rowcount:
        catch_up(connection, dataset, platform, now, "its stream is no longer heard")
