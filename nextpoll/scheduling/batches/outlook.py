"""What the forecast expects of a feed between two fetches, given what probes have said since."""

from nextpoll.arrays import Floats
from nextpoll.compiled import inlined, kernel
from nextpoll.scheduling.forecast.activity import advance, count_post, look_ahead
from nextpoll.scheduling.forecast.beat import beats_until, steadiness
from nextpoll.scheduling.forecast.layout import DAY_TICKS, LEADS, MEMORIES, TICK_MARGIN, Record
from nextpoll.scheduling.forecast.rhythm import clock
from nextpoll.scheduling.forecast.summer_time import local_time
from nextpoll.times import HOUR, MINUTE

_MOST_IMAGINED_POSTS = 8
# An outlook is kept until the feed's silence has grown by this share, or for this long.
_KEPT_SHARE = 0.5
_LONGEST_KEPT = 2 * HOUR


@inlined
def lag_of(feed: Record) -> int:
    return int(feed.lag.shift + feed.lag.rest)


@inlined
def feed_time(model: Record, feed: Record, time: float) -> int:
    """Return a time as the forecast counts it: less the feed's lag, and in its summer time."""
    return local_time(model.common.summer, int(time) - lag_of(feed))


@kernel
def imagine(model: Record, feed: Record, watch: Record, now: int, spare: Record) -> None:
    """Set the feed's outlook as if it had been polled, and leave what it has learned as it was.

    ``spare`` is room for a copy of its activity.
    """
    _copy(feed.activity, spare)
    if watch.waiting:
        posted = feed_time(model, feed, watch.waiting_since)
        advance(feed, posted)
        for _ in range(int(min(watch.waiting, _MOST_IMAGINED_POSTS))):
            count_post(feed.activity, posted)
    advance(feed, now)
    look_ahead(model, feed, now)
    _copy(spare, feed.activity)


@kernel
def keep_outlook(model: Record, feed: Record, watch: Record, now: int, far_seconds: float) -> None:
    """Keep the rates of the feed's outlook, which is too costly to work out for every probe."""
    _rates_at(feed.outlook.rates, watch.ripe_seconds, watch.near)
    _rates_at(feed.outlook.rates, far_seconds / 2, watch.far)
    if watch.waiting:
        watch.on_beat, silence = 0.0, watch.looked_at - watch.waiting_since
    else:
        watch.on_beat = model.knobs.beat_share * steadiness(feed.beat, now)
        silence = now - feed.activity.last_post
    watch.outlook_until = watch.looked_at + min(_KEPT_SHARE * silence, _LONGEST_KEPT)


@inlined
def expected(
    feed: Record, watch: Record, rates: Floats, tick: int, own: float, ticks: int
) -> float:
    """Return the posts expected in the ticks after ``tick``, when the feed's clock is ``own``."""
    posts = rates[0] * max(clock(feed.rhythm, tick + ticks) - own, 0.0)
    posts += rates[1] * ticks / DAY_TICKS
    if watch.on_beat:
        start = tick * MINUTE + TICK_MARGIN
        beats = beats_until(feed.beat, start + ticks * MINUTE) - beats_until(feed.beat, start)
        posts += watch.on_beat * (beats - posts)
    return float(posts + 1e-12)


@kernel
def _rates_at(rates: Floats, seconds: float, kept: Floats) -> None:
    lead, knot = seconds / MINUTE, 0
    while knot < len(LEADS) - 2 and lead > LEADS[knot + 1]:
        knot += 1
    along = min((lead - LEADS[knot]) / (LEADS[knot + 1] - LEADS[knot]), 1.0)
    for part in range(2):
        at = part * len(LEADS) + knot
        kept[part] = rates[at] + along * (rates[at + 1] - rates[at])


@inlined
def _copy(source: Record, target: Record) -> None:
    target.updated, target.last_post, target.posts = source.updated, source.last_post, source.posts
    for memory in range(MEMORIES):
        target.counts[memory] = source.counts[memory]
        target.exposure[memory] = source.exposure[memory]
        target.clustering[memory] = source.clustering[memory]
