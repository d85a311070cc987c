"""Posts per UTC hour of the day: the state and sums that the histogram policies share."""

from nextpoll.arrays import Floats, Ints
from nextpoll.compiled import compiled_in_place
from nextpoll.times import DAY, HOUR

HOURS = 24
# The state holds a count for each hour, then these.
TOTAL = 24
FIRST_POST = 25
STATE_SIZE = 26


@compiled_in_place
def count_posts(state: Floats, now: int, posts: Ints, known: int, fresh: int) -> float:
    """Add the fresh posts to the counts, and return the days that the counts cover."""
    if fresh and state[TOTAL] == 0:
        state[FIRST_POST] = posts[known - fresh]
    for index in range(known - fresh, known):
        state[posts[index] // HOUR % HOURS] += 1
    state[TOTAL] += fresh
    return float(max(1.0, (now - state[FIRST_POST]) / DAY))


@compiled_in_place
def expected_between(rates: Floats, at: int, start: int, end: int) -> float:
    """Return the posts expected in a span, from the 24 rates that begin at ``rates[at]``."""
    expected = 0.0
    while start < end:
        stop = min(end, (start // HOUR + 1) * HOUR)
        expected += rates[at + start // HOUR % HOURS] * (stop - start)
        start = stop
    return expected / HOUR


@compiled_in_place
def wait_for(rates: Floats, at: int, per_day: float, now: int, wanted: float) -> float:
    """Return the seconds until ``wanted`` posts are due. ``per_day`` is the rates' sum."""
    waited = 0.0
    if wanted > per_day:
        whole_days = int(wanted / per_day - 1e-9)
        wanted -= whole_days * per_day
        waited = float(whole_days * DAY)
    hour = now // HOUR % HOURS
    left = 1.0 - now % HOUR / HOUR
    for _ in range(HOURS + 1):
        rate = rates[at + hour]
        if rate * left >= wanted:
            return float(waited + wanted / rate * HOUR)
        wanted -= rate * left
        waited += left * HOUR
        hour = 0 if hour == HOURS - 1 else hour + 1
        left = 1.0
    return waited
