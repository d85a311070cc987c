"""Runs the saved queries over the posts that have arrived or changed since the last time.

The posts go into a small index in memory, of the same form as the search index. So a query finds
here what it finds in a search, and alerts never wait for the large index.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import sqlalchemy as sa
import tantivy

from nextpoll.monitor.rules import MOST_ALERTS, OLDEST_NEWS_SECONDS, AlertKind, is_news
from nextpoll.posts import Change, FeedState, is_credible
from warehouse.bulk import among
from warehouse.database import Connection, Database
from warehouse.datasets import keep_writers_out
from warehouse.feeds.changes import change_keys_after
from warehouse.monitor.alerts import Alert, read_alerts, words_of
from warehouse.monitor.events import AlertEvent, Untold, store_events
from warehouse.polling.polls import PollOutcome
from warehouse.post_queries import POST_TIME, keys_of
from warehouse.search.documents import COLUMNS, documents, new_index
from warehouse.search.found import Found
from warehouse.search.matching import Search
from warehouse.tables.feeds import feed_tags
from warehouse.tables.monitor import alert_cursors, imported_spans
from warehouse.tables.polling import poll_log
from warehouse.tables.posts import feeds, posts

_BATCH = 5000
_WRITER_BYTES = 16_000_000
_REWORDINGS = (Change.EDITED, Change.COMPLETED)

_earlier = posts.alias()
_WAS_SEEN_BEFORE = sa.exists().where(
    _earlier.c.feed_key == posts.c.feed_key, _earlier.c.first_seen_at < posts.c.first_seen_at
) | sa.exists().where(
    poll_log.c.feed_key == posts.c.feed_key,
    # A poll is logged a moment before its posts are stored, so one that brought posts may be this.
    (poll_log.c.outcome == PollOutcome.POLLED.value) & (poll_log.c.new_posts == 0),
    poll_log.c.polled_at <= posts.c.first_seen_at,
)
_IS_IMPORTED = sa.exists().where(
    posts.c.key.between(imported_spans.c.first_key, imported_spans.c.last_key)
)


@dataclass(frozen=True)
class _Arrival:
    at: int
    seen_at: int
    is_dated: bool
    is_first_look: bool
    added_at: int
    feed_id: str
    tags: set[str]

    def sets_off(self, alert: Alert) -> bool:
        rule, since = alert.rule, max(alert.started_at, self.added_at)
        return (
            rule.feed in ("", self.feed_id)
            and (not rule.tags or not self.tags.isdisjoint(map(str.casefold, rule.tags)))
            and is_news(self.at, self.seen_at, since, self.is_dated, self.is_first_look)
        )


def take_matches(database: Database, dataset: str, now: int) -> bool:
    """Note the matches in one batch, with the cursor past it, and say whether more may wait."""
    ours = sa.select(*alert_cursors.c["post_key", "change_key"]).filter_by(dataset=dataset)
    with database.read() as connection:
        if not (cursor := connection.execute(ours).first()):
            return False
        later = keys_of(dataset).where(posts.c.key > cursor.post_key).limit(_BATCH)
        keys = connection.scalars(later).all()
        changes = change_keys_after(connection, dataset, cursor.change_key, _BATCH)
        if not (keys or changes):
            return False
        reworded = {change.post_key for change in changes if change.kind in _REWORDINGS}
        events = list(_matches(connection, dataset, keys, reworded, now))
    advanced = {
        "post_key": max(keys, default=cursor.post_key),
        "change_key": max((change.key for change in changes), default=cursor.change_key),
    }
    with database.write() as connection:
        keep_writers_out(connection, dataset)
        unmoved = alert_cursors.update().filter_by(dataset=dataset, **cursor._asdict())
        if not connection.execute(unmoved.values(advanced)).rowcount:
            return True  # Another watcher was first.
        store_events(connection, dataset, events)
    return _BATCH in (len(keys), len(changes))


def _matches(
    connection: Connection, dataset: str, keys: Sequence[int], reworded: set[int], now: int
) -> Iterator[AlertEvent]:
    alerts = [
        alert
        for alert in read_alerts(connection, dataset)
        if alert.rule.kind in (AlertKind.MATCH, AlertKind.JUMP) and not alert.is_paused
    ]
    arrivals = _arrivals(connection, keys, reworded, now) if alerts else {}
    if not arrivals:
        return
    index = new_index()
    writer = index.writer(_WRITER_BYTES, num_threads=1)
    rows = connection.execute(
        sa.select(*COLUMNS).where(among(connection, posts.c.key, [*arrivals]))
    )
    for document in documents(rows.all()):
        writer.add_json(document)
    writer.commit()
    writer.wait_merging_threads()
    index.reload()
    searcher = index.searcher()
    for alert in alerts:
        for key in sorted(_found(searcher, alert).values("key", len(arrivals))):
            if key > alert.after_key and arrivals[key].sets_off(alert):
                event = AlertEvent.of(alert, f"post {key}", now)._replace(post_key=key)
                if alert.rule.kind is AlertKind.JUMP:
                    event = event._replace(message_key=Untold.COUNTED.value, at=arrivals[key].at)
                yield event


def _found(searcher: tantivy.Searcher, alert: Alert) -> Found:
    if "*" in alert.rule.query:  # What a prefix stands for depends on the posts.
        return Found.within(searcher, alert.query, [])
    return Found(searcher, _lasting_search(alert.rule.query))


@lru_cache(maxsize=MOST_ALERTS)
def _lasting_search(text: str) -> Search:
    return Found.within(_empty_searcher(), words_of(text), []).matching


@lru_cache(maxsize=1)
def _empty_searcher() -> tantivy.Searcher:
    return new_index().searcher()


def _arrivals(
    connection: Connection, keys: Sequence[int], reworded: set[int], now: int
) -> dict[int, _Arrival]:
    """Describe those of the posts that were fetched while they were fresh."""
    stated, seen = posts.c.published_at, posts.c.first_seen_at
    query: sa.Select[*tuple[Any, ...]] = (
        sa.select(posts.c.key, posts.c.feed_key, POST_TIME, seen, is_credible(stated, seen))
        .add_columns(~_WAS_SEEN_BEFORE, feeds.c.added_at, feeds.c.feed_id)
        .join_from(posts, feeds)
        .where(among(connection, posts.c.key, list({*keys, *reworded})), ~_IS_IMPORTED)
        .where(feeds.c.state != FeedState.IMPORTED.value, seen - POST_TIME <= OLDEST_NEWS_SECONDS)
    )
    rows, new = connection.execute(query).all(), set(keys)
    tags = defaultdict(set)
    tagged = among(connection, feed_tags.c.feed_key, list({row.feed_key for row in rows}))
    for feed_key, tag in connection.execute(sa.select(feed_tags).where(tagged)):
        tags[feed_key].add(tag.casefold())
    return {
        key: _Arrival(at, seen_at, bool(is_dated), is_first, added_at, feed_id, tags[feed_key])
        for key, feed_key, at, seen_at, is_dated, is_first, added_at, feed_id in rows
        if key in new or now - seen_at <= OLDEST_NEWS_SECONDS
    }
