"""Fills a workspace as 100 days of polling would, for ``benchmarks.monitor``.

The rows go straight into the warehouse. A post has a title of 8 words and a text of 32, drawn by
Zipf's law from 50,000, and one in twenty is a copy of another. Some feeds post far more than most.
"""

import time

import numpy as np
import polars as pl
import sqlalchemy as sa

from nextpoll.monitor.savings import DayTotals
from nextpoll.times import DAY, HOUR
from scrapers.fetching.guard import server_of
from warehouse.bulk import insert_frame
from warehouse.datasets import mark_changed
from warehouse.feeds.tags import add_tags
from warehouse.feeds.web import watch_urls
from warehouse.hosts import allow_hosts
from warehouse.monitor.totals import add_totals
from warehouse.polling.schedules import enrol
from warehouse.tables.posts import posts
from warehouse.workspace import Workspace

DAYS, HOSTS, TAGS = 100, 250, 20
POLL_SECONDS = 4 * HOUR
_BATCH = 100_000
_SYLLABLES = [c + v for c in "bdfgklmnprtv" for v in "aiou"]
# The most frequent first.
WORDS = ["the", "of", "and", "to", "in"] + [
    "".join(_SYLLABLES[n * 7919 // 48**place % 48] for place in range(3)) for n in range(49_995)
]
_LOG = sa.text(
    "INSERT INTO poll_log (feed_key, dataset, platform, polled_at, outcome, new_posts, "
    "timed_posts, delay_seconds) SELECT key, 'default', 'web', :start + key * :spread / :feeds, "
    "'polled', key % 6 = 0, key % 6 = 0, (key % 6 = 0) * 3600 FROM feeds ORDER BY key"
)


def sentences(random: np.random.Generator, count: int, length: int) -> pl.Series:
    ranks = np.exp(random.random(count * length) * np.log(len(WORDS) + 1)).astype(np.int64) - 1
    return pl.Series(WORDS).gather(ranks).reshape((count, length)).arr.join(" ")


def daily_totals(feeds: int, count: int, now: int) -> list[DayTotals]:
    new = count // DAYS
    sums = feeds, feeds * DAY // POLL_SECONDS, 0, new, new, new * HOUR
    starts = range(now // DAY * DAY - DAYS * DAY, now - DAY, DAY)
    return [DayTotals("web", at, at, at + DAY - 1, *sums) for at in starts]


def fill(workspace: Workspace, feeds: int, count: int, port: int) -> None:
    now, random = int(time.time()), np.random.default_rng(0)
    start = now - DAYS * DAY
    urls = [f"http://127.0.0.{n % HOSTS + 1}:{port}/f{n}" for n in range(feeds)]
    titles = sentences(random, feeds, 3).str.to_titlecase()
    with workspace.database.write() as connection:
        allow_hosts(connection, "default", ["127.0.0.0/24"])
        watch_urls(connection, "default", dict(zip(urls, titles, strict=True)), start)
        add_tags(connection, "default", {n + 1: [f"desk{n % TAGS}"] for n in range(feeds)})
        enrol(connection, "default", now, server_of)
        connection.exec_driver_sql("PRAGMA cache_size=-1000000")
        for at in range(now - 14 * DAY, now - POLL_SECONDS + 1, POLL_SECONDS):
            connection.execute(_LOG, {"start": at, "spread": POLL_SECONDS, "feeds": feeds})
        add_totals(connection, "default", daily_totals(feeds, count, now))
    weights = random.lognormal(0, 1.5, feeds)
    for first in range(0, count, _BATCH):
        numbers = np.arange(first, min(first + _BATCH, count))
        size, seen = len(numbers), start + numbers * (DAYS * DAY) // count
        source = np.arange(size)
        source = np.where(random.random(size) < 0.05, source // 50 * 50, source)
        frame = pl.DataFrame(
            {
                "feed_key": random.choice(feeds, size, p=weights / weights.sum()) + 1,
                "post_id": pl.Series(numbers).cast(pl.String),
                "published_at": seen - random.integers(0, 2 * HOUR, size),
                "first_seen_at": seen,
                "title": sentences(random, size, 8).gather(source),
                "text": sentences(random, size, 32).gather(source),
            }
        ).with_columns(url=pl.format("https://site{}.example/{}", "feed_key", "post_id"))
        with workspace.database.write() as connection:
            insert_frame(connection, posts, frame)
            mark_changed(connection, "default")
        print(f"Stored {first + size:,} posts.", flush=True)
