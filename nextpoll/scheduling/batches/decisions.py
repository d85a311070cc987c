"""What follows a look at one feed: whether it is probed, how soon, and when it is fetched.

Replay and live polling both call these. Every choice weighs delay against one price per request,
of which a place in a probe costs its share. A feed's *load* is the posts that it is expected to
have within the seconds that a request is worth.
"""

import math

from nextpoll.arrays import Ints
from nextpoll.compiled import inlined, kernel
from nextpoll.scheduling.batches.outlook import expected, feed_time, imagine, keep_outlook, lag_of
from nextpoll.scheduling.batches.trust import blind_at, judge, share_missed
from nextpoll.scheduling.forecast.layout import DAY_TICKS, Record
from nextpoll.scheduling.forecast.rhythm import clock, tick_of
from nextpoll.scheduling.policy import SHORTEST_INTERVAL
from nextpoll.times import MINUTE

# A probe is not blamed for a post that is younger than this.
_GRACE = MINUTE
# Where many posts are expected in one minute, a feed may be ripe this much before it ends.
_LEAST_SHARE_OF_WAIT = 0.5
# A feed counts on this many times the company that it has, or none would be the first to be probed.
_HOPED_FOR_COMPANY = 2


@kernel
def after_fetch(
    model: Record,
    feed: Record,
    watch: Record,
    group: Record,
    now: int,
    found: Ints,
    count: int,
    counted: int,
    asked: int,
    longest: int,
) -> None:
    """Plan after the forecast has taken in ``found[:count]``, and ``asked`` for an interval.

    ``counted`` of those posts are of a kind that probes count.
    """
    if watch.probed_at:
        earlier, told = 0, min(watch.waiting, count)
        for index in range(count):
            earlier += int(found[index] < watch.probed_at - max(lag_of(feed), 0) - _GRACE)
        missed = max(earlier - told, 0)
        judge(group, now, told, missed)
        counted = min(counted, int(count - missed))
    else:
        judge(group, now, 0.0, 0.0)
    # A timeline may lag behind its count, so posts that were not found get one more try.
    watch.most_blind_seconds = SHORTEST_INTERVAL if count < watch.waiting else longest
    watch.least_blind_seconds = asked
    watch.credit += max(counted - watch.waiting, 0)
    watch.looked_at = watch.fetched_at = now
    watch.probed_at = watch.waiting = 0
    watch.posts_per_day = feed.outlook.usual_rate
    watch.ripe_seconds = min(watch.ripe_seconds, SHORTEST_INTERVAL)

    local = feed_time(model, feed, now)
    keep_outlook(model, feed, watch, local, asked)
    tick = tick_of(local)
    own = clock(feed.rhythm, tick)
    rate = expected(feed, watch, watch.far, tick, own, asked // MINUTE) / asked
    if _is_worth_probing(group, rate * group.price * watch.price_factor):
        watch.fetch_at = blind_at(watch, group)
        _ripen(feed, watch, group, tick, own)
    else:
        watch.fetch_at, watch.ripe_seconds = now + asked, 0


@kernel
def after_probe(
    model: Record,
    feed: Record,
    watch: Record,
    group: Record,
    now: int,
    count: int,
    capacity: float,
    spare: Record,
) -> None:
    """Plan after a probe has said that the feed has ``count`` posts in all.

    If probes deliver, ``count`` is instead the posts that this one brought, which the forecast
    has taken in.
    """
    has_baseline = group.delivers or watch.mark
    if group.delivers:
        has_news = count > 0
        if has_news:
            judge(group, now, count, 0.0)
            watch.posts_per_day = feed.outlook.usual_rate
    else:
        has_news = _take_count(watch, now, count)
    watch.looked_at, watch.probed_at = now, now if has_baseline else 0

    price, local = group.price * watch.price_factor, feed_time(model, feed, now)
    patience = price / max(watch.waiting, 1)
    if has_news or now >= watch.outlook_until:
        imagine(model, feed, watch, local, spare)
        keep_outlook(model, feed, watch, local, patience / 2)
        watch.fetch_at = max(blind_at(watch, group), now + 1)
    tick = tick_of(local)
    own = clock(feed.rhythm, tick)
    _ripen(feed, watch, group, tick, own)
    if not has_baseline:  # The first count cannot say what has come since the last fetch.
        watch.fetch_at = now + 1
    elif watch.waiting:
        ticks = int(min(patience / 2 / MINUTE, DAY_TICKS)) + 1
        rate = expected(feed, watch, watch.far, tick, own, ticks) / (ticks * MINUTE)
        # A fetch of k posts beats one of k + 1 once k (k + 1) / 2 exceeds the load.
        enough = math.sqrt(2 * rate * price + 0.25) - 0.5
        short = (min(enough, capacity / 2) if capacity else enough) - watch.waiting
        wait = min((short + 0.5) / rate, patience) if short > 0 else 0.0
        watch.fetch_at = max(min(blind_at(watch, group), now + math.floor(wait)), now + 1)


@inlined
def _take_count(watch: Record, now: int, count: int) -> bool:
    """Note a count, and say whether it shows a change. One that has fallen does too."""
    rise = count + 1 - watch.mark
    has_news = bool(watch.mark != 0 and rise != 0 and rise != watch.credit)
    if has_news:
        watch.waiting += max(rise - watch.credit, 1)
        watch.waiting_since = (watch.looked_at + now) / 2
    watch.mark, watch.credit = count + 1, 0
    return has_news


@inlined
def _is_worth_probing(group: Record, load: float) -> bool:
    """Compare the cost per second, of delay and requests, with probes and without.

    Polling costs sqrt(2 load), and probing that over the root of the feeds in a probe. On top
    come the fetches of what probes tell of, and the blind ones for what they miss.
    """
    places = min(group.size, group.members, _HOPED_FOR_COMPANY * (group.probed + 1))
    missed = share_missed(group.judged, group.missed)
    told = load * (1 - missed)
    fetching = 0.0 if group.delivers else told if told < 0.5 else math.sqrt(2 * told) - 0.5
    cost = math.sqrt(2 * told / places) + math.sqrt(fetching**2 + 2 * load * missed)
    return bool(places > 1 and cost < math.sqrt(2 * load))


@inlined
def _ripen(feed: Record, watch: Record, group: Record, tick: int, own: float) -> None:
    """Find when the posts expected since this look have waited as long as a place is worth.

    The search starts at the last answer, and ends within an eighth of the right one.
    """
    worth = 2 * group.price * watch.price_factor / group.size / MINUTE
    low, high, waited = 0, DAY_TICKS, worth
    ticks = min(max(int(watch.ripe_seconds / MINUTE), 1), DAY_TICKS - 1)
    stride = 1 + (ticks >> 3)
    while high - low > 1 + (low >> 3):
        tried = expected(feed, watch, watch.near, tick, own, ticks) * (ticks + 1)
        if tried >= worth:
            high, waited, ticks = ticks, tried, ticks - stride
        else:
            low, ticks = ticks, ticks + stride
        stride *= 2
        if not low < ticks < high:
            ticks = (low + high) >> 1
    watch.ripe_seconds = high * MINUTE * max(math.sqrt(worth / waited), _LEAST_SHARE_OF_WAIT)
