"""A dataset's posts at one moment, as the one sorted table that every study starts from.

Its columns are ``feed_id, post_id, published_at, first_seen_at, text, time``, and its order is by
feed, time and id. The text can be many times larger than memory, so it only ever comes in pieces.
If any post is known to have shown at another time, there is a last column ``visible_at``.
Its facts have each tag's feeds as ``tags``, and the ``draws`` that pseudonyms carry, if any.
If nearly all feeds are accounts of one platform, they name that ``platform``.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from statistics import median_low
from typing import Any

import polars as pl
import sqlalchemy as sa
from xxhash import xxh3_128

from nextpoll.errors import NextpollError
from nextpoll.posts import is_credible
from nextpoll.scheduling.histories import with_lag
from nextpoll.study.lags import polled_lags
from nextpoll.study.record import SNAPSHOT
from warehouse.artifacts import Artifacts
from warehouse.bulk import among, select_frame
from warehouse.database import Connection, Database
from warehouse.derived import Derived, derived_path, from_tags, tags_of
from warehouse.feeds.tags import tag_sizes, tagged_feeds
from warehouse.feeds.web import WEB
from warehouse.polling.polls import PollOutcome
from warehouse.tables.imports import IS_STORED
from warehouse.tables.polling import poll_log
from warehouse.tables.posts import feeds, posts

_STORED_COLUMNS = ("post_id", "published_at", "first_seen_at")
_WITHOUT_TEXT = ["feed_id", *_STORED_COLUMNS, "time"]
_ANY_VISIBLE_AT = pl.selectors.by_name("visible_at", require_all=False)
_KEYS_AT_A_TIME = 50_000
# Smaller than an import's pieces, since a study's libraries take most of a gigabyte themselves.
_PIECE_BYTES = 2**21
_BYTES_BESIDE_TEXT = 16


@dataclass(frozen=True, eq=False, kw_only=True)
class Snapshot(Derived):
    """A stored snapshot. ``table`` lacks the text, which ``texts`` reads in consecutive pieces."""

    texts: Callable[[], Iterator[pl.Series]]

    def with_text_hashes(self) -> pl.DataFrame:
        """Return the table with a ``text`` that only tells which texts are missing or alike."""
        hashes = (text.hash().set(text.is_null(), None) for text in self.texts())
        return self.table.with_columns(text=pl.concat(hashes))


def freeze_snapshot(
    database: Database,
    artifacts: Artifacts,
    dataset: str,
    name: str | None = None,
    draws: Mapping[str, Any] | None = None,
) -> Snapshot:
    """Store the dataset as it is now, under its own name or another."""
    with database.read() as connection:
        table = read_snapshot(connection, dataset)
        if table.is_empty():
            raise NextpollError(
                f"The dataset {dataset!r} has no posts. "
                "Load some with 'nextpoll import' or 'nextpoll collect', or check --name."
            )
        tags = {
            tag: sorted(tagged_feeds(connection, dataset, [tag]).values())
            for tag in tag_sizes(connection, dataset)
        }
        known = {"tags": tags, "draws": draws, "platform": _platform(connection, dataset)}
        facts = {key: value for key, value in known.items() if value}
        snapshot = write_snapshot(artifacts, name or dataset, _with_text(connection, table), facts)
    texts = partial(_texts, artifacts, name or dataset, snapshot)
    table = table.select(*_WITHOUT_TEXT, _ANY_VISIBLE_AT)
    return Snapshot(table, {"snapshot": snapshot}, facts, texts=texts)


def _platform(connection: Connection, dataset: str) -> dict[str, Any] | None:
    """Name the platform of nine feeds in ten, and count the feeds on the median feed's server."""
    platform = sa.case((feeds.c.source.is_not(None), feeds.c.platform), else_=WEB)
    own = sa.select(platform.label("name"), feeds.c.base_url).filter_by(dataset=dataset).subquery()
    servers = connection.execute(sa.select(own.c.name, sa.func.count()).group_by(*own.c)).all()
    total = sum(count for _, count in servers)
    for name in {name for name, _ in servers} - {WEB}:
        sizes = [count for of, count in servers if of == name for _ in range(count)]
        if len(sizes) >= 0.9 * total:
            return {"name": name, "feeds_per_server": median_low(sizes)}
    return None


def write_snapshot(
    artifacts: Artifacts, name: str, pieces: Iterable[pl.DataFrame], facts: Mapping[str, Any]
) -> str:
    """Store posts and return their hash, which does not follow when or how they came."""
    content = xxh3_128(json.dumps(facts, sort_keys=True).encode() if facts else b"")

    def hashed(rows: pl.DataFrame) -> pl.DataFrame:
        rows = rows.select("feed_id", *_STORED_COLUMNS, "text", "time", _ANY_VISIBLE_AT)
        content.update(rows.drop("first_seen_at").write_csv(include_header=False).encode())
        return rows

    artifacts.write_pieces(
        derived_path(SNAPSHOT, name),
        map(hashed, pieces),
        lambda: tags_of(Derived(pl.DataFrame(), {"snapshot": content.hexdigest()[:16]}, facts)),
    )
    return content.hexdigest()[:16]


def open_snapshot(artifacts: Artifacts, dataset: str) -> Snapshot | None:
    """Open the dataset's latest snapshot, or return None if it has none."""
    path = derived_path(SNAPSHOT, dataset)
    if not artifacts.exists(path):
        return None
    with artifacts.parsing(path):
        stored = from_tags(
            path, *artifacts.read_tagged_columns(path, [*_WITHOUT_TEXT, "visible_at"])
        )
        texts = partial(_texts, artifacts, dataset, stored.origin["snapshot"])
    return Snapshot(stored.table, stored.origin, stored.facts, texts=texts)


def in_snapshot_order(rows: pl.DataFrame, now: int = 0) -> pl.DataFrame:
    """Add ``time`` to posts, and sort them. Those not seen before count as first seen ``now``.

    ``time`` is what polling goes by: when the post was published or, if that is unknown or
    cannot be true, when it was first seen.
    """
    published, seen = pl.col("published_at"), pl.col("first_seen_at")
    time = pl.when(is_credible(published, seen)).then(published).otherwise(seen)
    timed = rows.with_columns(seen.fill_null(now)).with_columns(time=time)
    return timed.sort("feed_id", "time", "post_id")


def read_snapshot(connection: Connection, dataset: str) -> pl.DataFrame:
    """Read the posts without their text, but with their ``key`` and the text's ``length``."""
    keys = sa.select(feeds.c.key).where(feeds.c.dataset == dataset)
    names = sa.select(feeds.c.key.label("feed_key"), feeds.c.feed_id).filter_by(dataset=dataset)
    span = sa.select(sa.func.min(posts.c.key), sa.func.max(posts.c.key))
    first, last = connection.execute(span.where(posts.c.feed_key.in_(keys), IS_STORED)).one()
    length = sa.func.length(posts.c.text, type_=sa.Integer).label("length")
    # "+ 0" keeps the planner on the primary key, which reads the table in the order it lies in.
    rows = sa.select(*posts.c["key", "feed_key", *_STORED_COLUMNS, "visible_at"], length).where(
        (posts.c.feed_key + 0).in_(keys)
    )
    batches = [select_frame(connection, rows.limit(0))]
    while first is not None and first <= last:
        end = min(first + _KEYS_AT_A_TIME - 1, last)
        batches.append(select_frame(connection, rows.where(posts.c.key.between(first, end))))
        first = connection.scalar(sa.select(sa.func.min(posts.c.key)).where(posts.c.key > end))
    named = pl.concat(batches).join(select_frame(connection, names), "feed_key")
    table = in_snapshot_order(named.drop("feed_key"))
    table = with_lag(table, polled_lags(table, _polls(connection, dataset)))
    return table if table["visible_at"].count() else table.drop("visible_at")


def _polls(connection: Connection, dataset: str) -> pl.DataFrame:
    query = sa.select(poll_log.c.feed_key, poll_log.c.polled_at).where(
        poll_log.c.dataset == dataset, poll_log.c.outcome == PollOutcome.POLLED.value
    )
    names = sa.select(feeds.c.key.label("feed_key"), feeds.c.feed_id).filter_by(dataset=dataset)
    polls = select_frame(connection, query).join(select_frame(connection, names), "feed_key")
    return polls.drop("feed_key")


def _with_text(connection: Connection, table: pl.DataFrame) -> Iterator[pl.DataFrame]:
    sizes = table["length"].fill_null(0) + _BYTES_BESIDE_TEXT
    start = 0
    for count in (sizes.cum_sum() // _PIECE_BYTES).unique_counts():
        rows = table.slice(start, count)
        start += count
        wanted = among(connection, posts.c.key, rows.drop_nulls("length")["key"].to_list())
        texts = select_frame(connection, sa.select(posts.c.key, posts.c.text).where(wanted))
        yield rows.join(texts, "key", "left", maintain_order="left")


def _texts(artifacts: Artifacts, dataset: str, snapshot: str) -> Iterator[pl.Series]:
    path = derived_path(SNAPSHOT, dataset)
    for rows, tags in artifacts.read_pieces(path, ["text"], _PIECE_BYTES):
        if tags["origin"]["snapshot"] != snapshot:
            raise NextpollError(
                f"Another run replaced the snapshot of {dataset!r} meanwhile. Repeat this one."
            )
        yield rows["text"]
