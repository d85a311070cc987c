"""The adaptive schedules of two web crawlers, which see only whether a page has changed."""

from nextpoll.arrays import Floats, Ints
from nextpoll.compiled import compiled_in_place
from nextpoll.scheduling.policy import Policy
from nextpoll.times import DAY, MINUTE

_INTERVAL, _LAST_CHANGE = range(2)


def nutch() -> Policy:
    description = "Apache Nutch's adaptive schedule: times 0.8 after a change, 1.4 after none."
    return Policy("nutch", description, _nutch, state_size=2)


def stormcrawler() -> Policy:
    description = "Apache StormCrawler's adaptive scheduler: halved after a change, else times 1.5."
    return Policy("stormcrawler", description, _stormcrawler, state_size=1)


@compiled_in_place
def _nutch(
    parameters: Floats, state: Floats, now: int, posts: Ints, known: int, fresh: int
) -> float:
    if state[_INTERVAL] == 0:
        # Nutch starts at 30 days, which suits pages but not feeds.
        state[_INTERVAL], state[_LAST_CHANGE] = DAY, now
        return float(DAY)
    if fresh:
        state[_LAST_CHANGE] = now
    unchanged = now - state[_LAST_CHANGE]
    interval = max(state[_INTERVAL] * (0.8 if fresh else 1.4), unchanged)
    state[_INTERVAL] = min(max(interval, MINUTE), 365 * DAY)
    return float(state[_INTERVAL] - 0.3 * unchanged)


@compiled_in_place
def _stormcrawler(
    parameters: Floats, state: Floats, now: int, posts: Ints, known: int, fresh: int
) -> float:
    minutes = int(state[_INTERVAL])
    if minutes == 0:
        minutes = 1440
    elif fresh:
        minutes = minutes // 2 + 30
    else:
        minutes = min(minutes * 3 // 2, 20_160)
    state[_INTERVAL] = minutes
    return float(minutes * MINUTE)
