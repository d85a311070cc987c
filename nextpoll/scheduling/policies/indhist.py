"""IndHist: wait until the feed's own hourly rates expect a given number of posts."""

import numpy as np

from nextpoll.arrays import Floats, Ints
from nextpoll.compiled import compiled_in_place
from nextpoll.scheduling.policies.hourly import (
    STATE_SIZE,
    TOTAL,
    count_posts,
    expected_between,
    wait_for,
)
from nextpoll.scheduling.policy import CONSTANTS, UNINFORMED_INTERVAL, Policy, first_since
from nextpoll.times import HOUR

_THRESHOLD, _BURST_TTL = CONSTANTS, CONSTANTS + 1
_BURST_WINDOW = HOUR
_BURST_FACTOR = 2


def indhist(threshold: float, burst_ttl: float = 0.0) -> Policy:
    """Make IndHist. With ``burst_ttl``, Adaptive TTL with that factor takes over in a burst."""
    name = f"indhist-{threshold:g}"
    description = f"Until the feed's hourly rates expect {threshold:g} posts"
    if burst_ttl:
        name += f"-ttl-{burst_ttl:g}"
        description += f"; Adaptive TTL {burst_ttl:g} during a burst"
    return Policy(name, f"{description}.", _step, np.array([threshold, burst_ttl]), STATE_SIZE)


@compiled_in_place
def _step(
    parameters: Floats, state: Floats, now: int, posts: Ints, known: int, fresh: int
) -> float:
    days = count_posts(state, now, posts, known, fresh)
    if state[TOTAL] == 0 or known == 0:
        return UNINFORMED_INTERVAL
    since = now - _BURST_WINDOW
    if parameters[_BURST_TTL] > 0 and posts[known - 1] >= since:
        recent = known - first_since(posts, known, since)
        if recent * days > _BURST_FACTOR * expected_between(state, 0, since, now):
            return float(parameters[_BURST_TTL] * (now - posts[known - 1]))
    # Summed from the poll: from the newest post, an overdue feed would always be due.
    return wait_for(state, 0, state[TOTAL], now, parameters[_THRESHOLD] * days)
