"""The adaptive schedules of three crawlers, which go by how much a page or feed has changed."""

from nextpoll.arrays import Floats, Ints
from nextpoll.compiled import compiled_in_place
from nextpoll.scheduling.policy import WINDOW, Policy
from nextpoll.times import DAY, HOUR, MINUTE

_INTERVAL, _LAST_CHANGE = range(2)


def nutch() -> Policy:
    description = "Apache Nutch's adaptive schedule: times 0.8 after a change, 1.4 after none."
    return Policy("nutch", description, _nutch, state_size=2)


def stormcrawler() -> Policy:
    description = "Apache StormCrawler's adaptive scheduler: halved after a change, else times 1.5."
    return Policy("stormcrawler", description, _stormcrawler, state_size=1)


def mediacloud() -> Policy:
    description = "Media Cloud's rss-fetcher: keeps the known items at 33% to 67% of a fetch."
    return Policy("mediacloud", description, _mediacloud, state_size=2)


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


@compiled_in_place
def _mediacloud(
    parameters: Floats, state: Floats, now: int, posts: Ints, known: int, fresh: int
) -> float:
    interval, usual = state[_INTERVAL], 6.0 * HOUR
    if fresh or interval == 0:
        state[_LAST_CHANGE] = now
    known_percent = 100 * (1 - fresh / min(parameters[WINDOW], known)) if fresh else 100.0
    if interval == 0:
        interval = usual
    elif known_percent >= 67:
        is_lively = (now - state[_LAST_CHANGE]) // DAY <= 31
        interval = min(interval + (10 * MINUTE if is_lively else HOUR), DAY)
    elif known_percent < 33:
        interval = usual if interval > usual else max(interval - HOUR, 10 * MINUTE)
    state[_INTERVAL] = interval
    return float(interval)
