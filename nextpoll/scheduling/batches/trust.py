"""How far a group's probes can be trusted, and the reserve of blind fetches that follows."""

import math

from nextpoll.compiled import inlined, kernel
from nextpoll.scheduling.forecast.layout import Record
from nextpoll.times import DAY, WEEK

# Probes start under this suspicion, which falls to a quarter after so many posts without a miss.
_FIRST_SUSPICION = 0.025
_PRIOR_POSTS = 10.0
_LEAST_SUSPICION = 1e-4
# Evidence fades, so that a server whose probes were given up gets another chance.
_MEMORY = WEEK


@kernel
def judge(group: Record, now: int, told: float, missed: float) -> None:
    """Count posts that probes had told of, and posts that were there when one said nothing."""
    kept = math.exp(-abs(now - group.judged_at) / _MEMORY)
    group.judged = group.judged * kept + told + missed
    group.missed = group.missed * kept + missed
    group.judged_at = now


def miss_share(judged: float, missed: float) -> float:
    """Return the share of posts that probes are taken to miss."""
    suspicion = _FIRST_SUSPICION / (1 + judged / _PRIOR_POSTS) ** 2
    return max(missed / (judged + _PRIOR_POSTS) + suspicion, _LEAST_SUSPICION)


share_missed = inlined(miss_share)


@inlined
def blind_at(watch: Record, group: Record) -> float:
    """Return when to fetch a feed although no probe calls for it.

    The posts that probes miss are a feed of their own, which is polled by the square-root rule.
    """
    missed_per_second = share_missed(group.judged, group.missed) * watch.posts_per_day / DAY
    price = group.price * watch.price_factor * group.blind_cost
    seconds = max(math.sqrt(2 * price / missed_per_second), watch.least_blind_seconds)
    return float(watch.fetched_at + math.floor(min(seconds, watch.most_blind_seconds)))
