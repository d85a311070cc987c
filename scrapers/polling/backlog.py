"""Chooses the due feeds that a poller takes next."""

import time
from collections import Counter, deque
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from nextpoll.polling.urgency import DueFeed, rank
from warehouse.database import Connection
from warehouse.feeds.web import WEB
from warehouse.polling.schedules import due_feeds

BATCH_SIZE = 256
_QUEUED_SECONDS = 20
_LONGEST_QUEUE = 128
# A ranking is made again after this long for each of its feeds, which keeps its cost per poll
# level: a second for a backlog of 1,000, and a minute for one of 60,000.
_SECONDS_PER_RANKED_FEED = 0.001


@dataclass(slots=True)
class _Ranking:
    by_server: dict[str, deque[int]]
    good_until: float


class Backlog:
    """Gives each server only a short queue, so that other pollers can take the rest."""

    def __init__(self, dataset: str, delay: float) -> None:
        self._dataset = dataset
        in_time = max(int(_QUEUED_SECONDS / delay), 2) if delay else _LONGEST_QUEUE
        self.queue_length = min(in_time, _LONGEST_QUEUE)
        self._rankings: dict[str, _Ranking] = {}

    def choose(
        self,
        connection: Connection,
        platforms: Collection[str],
        due_by: int,
        queued: Mapping[str, int],
        held: Collection[str],
    ) -> list[int]:
        """Returns the keys of a batch of each platform's feeds, the most urgent first."""
        taken = Counter(queued)
        skipped = {*held, *(name for name, n in queued.items() if n > self.queue_length // 2)}
        keys = []
        for platform in platforms:
            if platform != WEB:
                keys += self._most_urgent(connection, platform, due_by, taken, skipped)
                continue
            # No quota can run short, so the longest overdue go first, straight off the index.
            for feed in due_feeds(connection, self._dataset, WEB, due_by, skipped, BATCH_SIZE):
                if taken[feed.server] < self.queue_length:
                    taken[feed.server] += 1
                    keys.append(feed.feed_key)
        return keys

    def _most_urgent(
        self,
        connection: Connection,
        platform: str,
        due_by: int,
        taken: Counter[str],
        skipped: Collection[str],
    ) -> list[int]:
        ranking = self._rankings.get(platform)
        if not ranking or not ranking.by_server or time.monotonic() > ranking.good_until:
            due = due_feeds(connection, self._dataset, platform, due_by)
            ranking = self._rankings[platform] = _ranked(due, due_by)
        keys: list[int] = []
        for server, waiting in list(ranking.by_server.items()):
            room = 0 if server in skipped else self.queue_length - taken[server]
            count = min(room, len(waiting), BATCH_SIZE - len(keys))
            keys += (waiting.popleft() for _ in range(count))
            if not waiting:
                del ranking.by_server[server]
        return keys


def _ranked(due: list[DueFeed], now: int) -> _Ranking:
    by_server: dict[str, deque[int]] = {}
    for feed in sorted(due, key=lambda feed: rank(feed, now)):
        by_server.setdefault(feed.server, deque()).append(feed.feed_key)
    return _Ranking(by_server, time.monotonic() + len(due) * _SECONDS_PER_RANKED_FEED)
