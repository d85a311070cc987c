"""The durable queue of the pages that are to be fetched for their text."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

import sqlalchemy as sa

from nextpoll.holds import CLOCK_SLACK_SECONDS
from nextpoll.posts import Change, FeedState, Post
from nextpoll.times import DAY, HOUR, MINUTE
from nextpoll.webpages.urls import authority_of, canonical_url
from warehouse.database import Connection, chunks, insert_rows, storable
from warehouse.datasets import lock_dataset
from warehouse.feeds.changes import log_changes
from warehouse.feeds.web import WEB
from warehouse.holders import lease_holds
from warehouse.polling.pollers import living_pollers
from warehouse.post_queries import POST_TIME
from warehouse.posts import post_heads
from warehouse.tables.feeds import articles
from warehouse.tables.imports import IS_STORED
from warehouse.tables.polling import schedules
from warehouse.tables.posts import feeds, posts

# The waits after the first, second... failure that may pass. After the last, it is given up.
RETRY_SECONDS = (10 * MINUTE, HOUR, 6 * HOUR, DAY)
LEASE_SECONDS = 10 * MINUTE


class ArticleState(StrEnum):
    WAITING = "waiting"
    STORED = "stored"
    # The post keeps its teaser, for the reason given.
    LEFT = "left"
    EXPIRED = "expired"


@dataclass(frozen=True, slots=True)
class Wanted:
    """A post whose page is to be fetched. ``secrets`` are its feed's."""

    post_key: int
    url: str
    server: str
    attempts: int
    secrets: str | None


@dataclass(frozen=True, slots=True)
class ArticleOutcome:
    """What came of a page: its ``text``, or else the ``reason`` why there is none."""

    post: Wanted
    requests: int = 0
    text: str | None = None
    title: str | None = None
    reason: str | None = None
    may_pass: bool = False

    @property
    def state(self) -> ArticleState:
        has_tries = self.may_pass and self.post.attempts < len(RETRY_SECONDS)
        return (
            ArticleState.STORED
            if self.text
            else ArticleState.WAITING
            if has_tries
            else ArticleState.LEFT
        )


_WANTS_TEXT = feeds.c.full_text & (feeds.c.platform == WEB)
_FEEDS_THAT_WANT_TEXT = sa.select(feeds.c.key).where(
    _WANTS_TEXT, feeds.c.key.in_(sa.bindparam("keys", expanding=True))
)
_IS_WAITING = articles.c.state == ArticleState.WAITING.value
# What waits for a feed that is paused, or no longer wants it, stays where it is.
_IS_WANTED = sa.exists().where(
    posts.c.key == articles.c.post_key,
    feeds.c.key == posts.c.feed_key,
    feeds.c.full_text,
    feeds.c.state != FeedState.PAUSED.value,
)


def wants_articles(connection: Connection, dataset: str) -> bool:
    query = sa.select(feeds.c.key).where(feeds.c.dataset == dataset, _WANTS_TEXT)
    return connection.scalar(query.limit(1)) is not None


def queue_new(
    connection: Connection, dataset: str, new: Mapping[int, Sequence[Post]], now: int
) -> None:
    """Queue the posts that were just stored, of those feeds that want their articles."""
    for chunk in chunks(new):
        for feed_key in connection.scalars(_FEEDS_THAT_WANT_TEXT, {"keys": chunk}).all():
            heads = post_heads(connection, feed_key, [post.post_id for post in new[feed_key]])
            _queue(connection, dataset, ((head.key, head.url) for head in heads.values()), now)


def queue_earlier(connection: Connection, dataset: str, since: int, now: int) -> int:
    """Queue the posts from before their feed wanted articles, but none whose text has expired."""
    query = (
        sa.select(posts.c.key, posts.c.url)
        .join_from(posts, feeds)
        .where(feeds.c.dataset == dataset, _WANTS_TEXT, IS_STORED)
        .where(since <= POST_TIME)
        .where(posts.c.title.is_not(None) | posts.c.text.is_not(None) | (feeds.c.reading > ""))
    )
    return _queue(connection, dataset, connection.execute(query).all(), now)


def _queue(
    connection: Connection, dataset: str, found: Iterable[tuple[int, str | None]], now: int
) -> int:
    rows = [
        (key, dataset, authority_of(url), ArticleState.WAITING.value, now, 0, 0)
        for key, written in found
        if (url := canonical_url(written or ""))
    ]
    columns = ("post_key", "dataset", "server", "state", "due_at", "attempts", "requests")
    return insert_rows(connection, articles, columns, rows)


def queue_again(connection: Connection, dataset: str, now: int) -> int:
    """Make every page due that gave no text, unless it is being fetched."""
    again = articles.update().filter_by(dataset=dataset, holder=None)
    again = again.where(_IS_WAITING | (articles.c.state == ArticleState.LEFT.value))
    return connection.execute(
        again.values(state=ArticleState.WAITING.value, due_at=now, attempts=0)
    ).rowcount


def leave_expired(connection: Connection, has_expired: sa.ColumnElement[bool]) -> None:
    """Keep these pages from being fetched, or stored if they are being fetched, for good."""
    values = {"state": ArticleState.EXPIRED.value, "holder": None, "reason": "its text has expired"}
    connection.execute(articles.update().where(has_expired).values(values))


def has_due_articles(connection: Connection, dataset: str, now: int) -> bool:
    query = sa.select(articles.c.post_key).where(_is_due(dataset, now), _IS_WANTED).limit(1)
    return connection.scalar(query) is not None or has_abandoned(connection, dataset, now)


def due_servers(connection: Connection, dataset: str, now: int) -> list[str]:
    query = sa.select(articles.c.server).where(_is_due(dataset, now), _IS_WANTED)
    return list(connection.scalars(query.distinct()))


def next_polls(
    connection: Connection, dataset: str, servers: Collection[str], now: int
) -> dict[str, int]:
    """Return when a running poller next asks each of the servers. A poll under way is due."""
    if not (servers and living_pollers(connection, dataset, now)):
        return {}
    query = (
        sa.select(schedules.c.server, sa.func.min(schedules.c.next_poll_at))
        .filter_by(dataset=dataset, platform=WEB)
        .where(schedules.c.next_poll_at <= now + LEASE_SECONDS)
        .group_by(schedules.c.server)
    )
    return dict(connection.execute(query).all())


def claim(
    connection: Connection, dataset: str, shares: Mapping[str, int], holder: str, now: int
) -> list[Wanted]:
    """Take so many due pages of each server, the newest first."""
    query = (
        sa.select(articles.c.post_key, posts.c.url, *articles.c["server", "attempts"])
        .add_columns(feeds.c.secrets)
        .select_from(articles.join(posts).join(feeds))
        .where(_is_due(dataset, now), articles.c.server == sa.bindparam("server"))
        .where(feeds.c.full_text, feeds.c.state != FeedState.PAUSED.value)
        .order_by(articles.c.post_key.desc())
        .limit(sa.bindparam("share"))
        .with_for_update(of=articles, skip_locked=True)
    )
    wanted = [
        Wanted(*row)
        for server, share in shares.items()
        for row in connection.execute(query, {"server": server, "share": share})
    ]
    for chunk in chunks(each.post_key for each in wanted):
        taken = articles.update().where(articles.c.post_key.in_(chunk))
        connection.execute(taken.values(holder=holder, due_at=now + LEASE_SECONDS))
    return wanted


def postpone(connection: Connection, dataset: str, servers: Collection[str], until: int) -> None:
    """Leave the servers alone for a while. That counts as no attempt at their pages."""
    theirs = articles.update().filter_by(dataset=dataset, holder=None).where(_IS_WAITING)
    for chunk in chunks(servers):
        sooner = articles.c.server.in_(chunk) & (articles.c.due_at < until)
        connection.execute(theirs.where(sooner).values(due_at=until))


def release(connection: Connection, dataset: str, holder: str, now: int) -> None:
    held = articles.update().filter_by(dataset=dataset, holder=holder).where(_IS_WAITING)
    connection.execute(held.values(holder=None, due_at=now))


def has_abandoned(connection: Connection, dataset: str, now: int) -> bool:
    return bool(_dead_holders(connection, dataset, now))


def free_abandoned(connection: Connection, dataset: str, now: int) -> None:
    for holder in _dead_holders(connection, dataset, now):
        release(connection, dataset, holder, now)


def record(
    connection: Connection, outcomes: Sequence[ArticleOutcome], dataset: str, holder: str, now: int
) -> list[ArticleOutcome]:
    """Store the outcomes for the pages that are still the holder's, and return those."""
    lock_dataset(connection, dataset)
    recorded = []
    for outcome in outcomes:
        key, attempts = outcome.post.post_key, outcome.post.attempts
        values = {
            "state": outcome.state.value,
            "due_at": now + RETRY_SECONDS[min(attempts, len(RETRY_SECONDS) - 1)],
            "attempts": attempts + 1,
            "requests": articles.c.requests + outcome.requests,
            "reason": storable(outcome.reason),
        }
        ours = articles.update().filter_by(post_key=key, holder=holder)
        if connection.execute(ours.values(holder=None, tried_at=now, **values)).rowcount:
            recorded.append(outcome)
            if outcome.text:
                title = sa.func.coalesce(posts.c.title, storable(outcome.title))
                post = posts.update().filter_by(key=key)
                connection.execute(post.values(full_text=storable(outcome.text), title=title))
    stored = (outcome.post.post_key for outcome in recorded if outcome.text)
    log_changes(connection, dataset, Change.COMPLETED, dict.fromkeys(stored), now)
    return recorded


def article_counts(
    connection: Connection, dataset: str, feed_key: int | None = None
) -> dict[str, int]:
    """Count the articles in each state, and the requests that they have cost."""
    row = articles.c
    query = sa.select(row.state, sa.func.count(), sa.func.sum(row.requests)).filter_by(
        dataset=dataset
    )
    if feed_key is not None:
        query = query.join(posts).where(posts.c.feed_key == feed_key)
    rows = connection.execute(query.group_by(row.state)).all()
    counts = dict.fromkeys((state.value for state in ArticleState), 0) | {s: n for s, n, _ in rows}
    return counts | {"requests": sum(int(requests) for *_, requests in rows)}


def _is_due(dataset: str, now: int) -> sa.ColumnElement[bool]:
    # No wait is longer than the last, so a later time was written under a wrong clock.
    is_time = ~articles.c.due_at.between(now + 1, now + RETRY_SECONDS[-1] + CLOCK_SLACK_SECONDS)
    return (articles.c.dataset == dataset) & _IS_WAITING & articles.c.holder.is_(None) & is_time


def _dead_holders(connection: Connection, dataset: str, now: int) -> list[str]:
    query = (
        sa.select(articles.c.holder, sa.func.max(articles.c.due_at))
        .where(articles.c.dataset == dataset, _IS_WAITING, articles.c.holder.is_not(None))
        .group_by(articles.c.holder)
    )
    leases = connection.execute(query).all()
    return [holder for holder, end in leases if not lease_holds(holder, end, now, LEASE_SECONDS)]
