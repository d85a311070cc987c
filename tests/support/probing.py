"""The real poller against a platform's double whose accounts post as the clock moves."""

from collections import deque
from dataclasses import replace

import numpy as np

from nextpoll.scheduling.batches.loop import SAME_PROBE
from nextpoll.scheduling.batches.pricing import rough_price
from nextpoll.scheduling.batches.replay import BatchedReplay
from nextpoll.scheduling.histories import MIN_SCORED_POSTS, WARM_UP_POSTS, Histories
from nextpoll.scheduling.pricing import price_for
from nextpoll.scheduling.registry import FORECAST
from nextpoll.times import DAY
from scrapers.platforms.registry import APIS
from tests.support.collection import rows, served_ids, stored_ids
from tests.support.platforms import Entry, account
from tests.support.polling import follow

PROBES = {"mastodon": "several", "bluesky": "profiles", "youtube": "channels", "x": "recent"}
# A search on X leaves out the newest posts.
_UNSEEN_SECONDS = {"x": 30}


class Authors:
    """Accounts that publish their histories' posts when called. Some of those may be reposts."""

    def __init__(self, histories, clock, repost_share=0):
        self.accounts = [account(number) for number in range(2, len(histories) + 2)]
        self._clock, self._random, self._share = clock, np.random.default_rng(0), repost_share
        posts = ((int(at), n) for n, times in enumerate(histories) for at in times)
        self._coming = deque(sorted(posts))
        self()

    def __call__(self):
        while self._coming and self._coming[0][0] < self._clock.now:
            at, number = self._coming.popleft()
            original = Entry(1_000_001, at) if self._random.random() < self._share else None
            self.accounts[number].publish(at, repost_of=original)

    def fall_silent(self):
        self._coming.clear()


def around(histories, start, end):
    """Each history from its warm-up before ``start``, and until ``end``."""
    return [
        times[np.searchsorted(times, start) - WARM_UP_POSTS : np.searchsorted(times, end)]
        for times in histories
    ]


def requests_to(double, route):
    return sum(name == route for name, *_ in double.exchanges)


def catches_up(workspace, clock, double, authors, most_days=8):
    """Whether the poller, left to itself, comes to have each published post once."""
    authors()
    authors.fall_silent()
    for _ in range(8 * most_days):
        if stored_ids(workspace) == served_ids(double):
            return True
        end = clock.now + DAY // 8
        follow(workspace, clock, end, authors)
        clock.now = end
    return False


def mean_delay(workspace, start, end):
    query = (
        "SELECT avg(first_seen_at - published_at) FROM posts "
        f"WHERE published_at >= {start} AND published_at < {end}"
    )
    return float(rows(workspace, query)[0][0])


def replayed(platform, histories, start, end, budget=None, price=None):
    """The requests and the mean delay of a replay between two times, at a budget or a price."""
    unseen = _UNSEEN_SECONDS.get(platform, 0)
    later = end + DAY * np.arange(8, 8 + MIN_SCORED_POSTS)  # Or a feed ends with its last post.
    feeds = Histories.of(
        {str(n): np.append(own, later) + unseen for n, own in enumerate(histories)}
    )
    policy = replace(FORECAST, window=APIS[platform].page_size)
    replay = BatchedReplay(policy, feeds, APIS[platform].batching, "pages")

    def requests(price):
        log = np.concatenate(list(replay.at_price(price).log()))
        log = log[(log["sent_at"] >= start) & (log["sent_at"] <= end) & (log["kind"] != SAME_PROBE)]
        return int(np.maximum(log["kind"], 1).sum())

    feed_days = len(feeds) * (end - start) / DAY
    price = price or price_for(
        lambda at: requests(at) / feed_days, budget, rough_price(replay, budget)
    )
    delays = replay.at_price(price).outcome().delay_seconds
    scored = (feeds.times - unseen >= start) & (feeds.times - unseen < end)
    return requests(price), float(delays[scored].mean()) + unseen
