"""The twelve algorithms and their metrics in plain Python, sharing no code with the product.

Tests use it as an oracle, and the benchmark as the baseline for speed.
"""

from bisect import bisect_left
from statistics import median

HOUR, DAY = 3600, 86_400


class Feed:
    def __init__(self, window):
        self.window = window
        self.posts = []
        self.by_hour = [0] * 24
        self.first_average = None

    def add(self, time):
        self.posts.append(time)
        self.by_hour[time // HOUR % 24] += 1

    def rates(self, now):
        days = max(1, (now - self.posts[0]) / DAY)
        return [count / days for count in self.by_hour]


def mean_gap(times):
    return (times[-1] - times[0]) / (len(times) - 1)


def ttl(feed, now, factor):
    return factor * (now - feed.posts[-1])


def indhist(feed, now, burst_factor=None):
    rates = feed.rates(now)
    if burst_factor:
        into_hour = now % HOUR / HOUR
        hour = now // HOUR % 24
        expected = rates[hour] * into_hour + rates[hour - 1] * (1 - into_hour)
        if len(feed.posts) - bisect_left(feed.posts, now - HOUR) > 2 * expected:
            return ttl(feed, now, burst_factor)
    time, wanted = now, 0.6
    while time - now < 8 * DAY:
        rate, left = rates[time // HOUR % 24], HOUR - time % HOUR
        if rate * left / HOUR >= wanted:
            return time - now + wanted / rate * HOUR
        wanted -= rate * left / HOUR
        time += left
    return time - now


def mavsync(feed, now):
    window = feed.posts[-feed.window :]
    wait = window[-1] + mean_gap(window) - now
    return wait if wait >= 600 else mean_gap([*window[1:], now])


def static_average(feed, _now):
    if feed.first_average is None:
        feed.first_average = mean_gap(feed.posts)
    return feed.first_average


RULES = {
    "ttl-0.1": lambda feed, now: ttl(feed, now, 0.1),
    "ttl-1.2": lambda feed, now: ttl(feed, now, 1.2),
    "indhist-0.6": indhist,
    "indhist-0.6-ttl-0.3": lambda feed, now: indhist(feed, now, 0.3),
    "indhist-0.6-ttl-2.5": lambda feed, now: indhist(feed, now, 2.5),
    "lru-3": lambda feed, _now: mean_gap(feed.posts[-3:]),
    "lru-9": lambda feed, _now: mean_gap(feed.posts[-9:]),
    "mavsync": mavsync,
    "static-average": static_average,
    "static-24h": lambda _feed, _now: DAY,
    "static-1h": lambda _feed, _now: HOUR,
    "static-7d": lambda _feed, _now: 7 * DAY,
}


def replay_feed(name, times, window):
    """Each counted poll as (its time, the posts it found)."""
    rule, feed = RULES[name], Feed(window)
    now = times[29] + 1
    seen = bisect_left(times, now)
    for time in times[:seen]:
        feed.add(time)
    while seen < len(times):
        now += int(min(max(rule(feed, now), 600), 7 * DAY) + 0.5)
        found = times[seen : bisect_left(times, now, seen)]
        for time in found:
            feed.add(time)
        seen += len(found)
        yield now, found


def feed_metrics(polls):
    delays, rpe, requests, spent = [], [], 0, 0
    for now, found in polls:
        requests += 1
        spent += 1
        if found:
            delays += [now - time for time in found]
            rpe.append(spent / len(found))
            spent = 0
    return {
        "requests": requests,
        "total_delay_seconds": sum(delays),
        "median_delay_seconds": median(delays),
        "median_rpe": median(rpe),
    }
