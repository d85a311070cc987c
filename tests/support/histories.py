"""Generated post histories with daily rhythms, bursts and very different volumes."""

import numpy as np
import polars as pl

from nextpoll.scheduling.histories import Histories
from nextpoll.times import DAY, HOUR

START = 1_600_041_600  # A midnight.
_WORDS = ["weather storm rain", "match goal league", "budget vote senate"]


def feed_times(random, posts, per_day):
    days = random.integers(max(2, round(posts / per_day)), size=posts)
    hours = random.normal(random.uniform(8, 20), random.uniform(1, 5), posts)
    times = np.sort(START + days * DAY + (hours * HOUR).astype(np.int64))
    follows = np.flatnonzero(random.random(posts - 1) < random.uniform(0, 0.5))
    times[follows + 1] = times[follows] + random.exponential(600, len(follows)).astype(np.int64)
    return np.sort(times)


def generated_posts(feeds, posts_per_feed=80, seed=0, per_day=3.0, text=False):
    """``feed_id``, ``published_at`` in seconds and, if asked for, ``text``."""
    random = np.random.default_rng(seed)
    rates = per_day * random.lognormal(0, 0.8, feeds)
    times = np.concatenate([feed_times(random, posts_per_feed, rate) for rate in rates])
    feed = pl.Series(np.repeat(np.arange(feeds), posts_per_feed))
    posts = pl.DataFrame({"feed_id": "feed" + feed.cast(pl.String), "published_at": times})
    return posts.with_columns(text=pl.Series(_WORDS)[feed % 3]) if text else posts


def shown(stated, visible):
    """One feed whose posts show at other times than they state."""
    posts = {"feed_id": "a", "time": np.array(stated), "visible_at": np.array(visible)}
    return Histories.from_frame(pl.DataFrame(posts))
