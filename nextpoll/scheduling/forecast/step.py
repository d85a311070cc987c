"""The compiled step: learn the lag, take in the fresh posts, look ahead, and plan."""

import numpy as np

from nextpoll.arrays import Floats, Ints
from nextpoll.compiled import compiled, kernel
from nextpoll.scheduling.forecast.activity import advance, count_post, look_ahead
from nextpoll.scheduling.forecast.beat import hear, steadiness
from nextpoll.scheduling.forecast.lag import assume, learn_lag
from nextpoll.scheduling.forecast.layout import FEED, MODEL, WAITING_POSTS, Record
from nextpoll.scheduling.forecast.planner import MOST_POINTS, POINT, next_poll
from nextpoll.scheduling.forecast.rhythm import begin, learn_if_due, note_post
from nextpoll.scheduling.forecast.summer_time import local_time
from nextpoll.scheduling.policy import CAPACITY, CONSTANTS, PRICE
from nextpoll.times import HOUR, WEEK

# Dates further ahead than this, or further behind the last poll, say nothing of the rhythm.
_AHEAD = HOUR // 2
_BEHIND = WEEK


@compiled
def step(parameters: Floats, state: Floats, now: int, posts: Ints, known: int, fresh: int) -> float:
    model, feed = parameters[CONSTANTS:].view(MODEL)[0], state.view(FEED)[0]
    activity, lag, summer = feed.activity, feed.lag, model.common.summer
    found, capacity = posts[known - fresh : known], parameters[CAPACITY]
    if lag.polled == 0:
        assume(lag, activity.updated != 0)  # A state of format 1 has a past, but no lag.
    elif fresh:
        learn_lag(lag, now, found)
    lag.polled = now
    if not 0 <= feed.rhythm.waiting_count <= WAITING_POSTS:  # A damaged state must not index.
        feed.rhythm.waiting_count = 0
    # From here on, the present is the stated time of the posts that are showing just now.
    now -= int(lag.shift + lag.rest)
    if activity.updated == 0:
        first = local_time(summer, min(found[0], now) if fresh else now)
        activity.started = activity.updated = activity.last_post = first
        begin(model, feed.rhythm)
    now = local_time(summer, now)
    _take_in(model, feed, now, found)
    learn_if_due(model, feed.rhythm, now)
    advance(feed, now)
    look_ahead(model, feed, now)
    feed.outlook.on_beat = model.knobs.beat_share * steadiness(feed.beat, now)
    return next_poll(model, feed, now, parameters[PRICE], capacity, np.empty(MOST_POINTS, POINT))


@kernel
def _take_in(model: Record, feed: Record, now: int, found: Ints) -> None:
    oldest = feed.activity.updated - _BEHIND
    for index in range(len(found)):
        time = local_time(model.common.summer, found[index])
        if oldest <= time <= now + _AHEAD:
            learn_if_due(model, feed.rhythm, time)
            note_post(feed.rhythm, time)
            hear(feed.beat, time)
        elif time > now or index == len(found) - 1:  # A heap of old posts counts as one.
            time = now
        else:
            continue
        advance(feed, time)
        count_post(feed.activity, time)
