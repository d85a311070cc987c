"""The compiled step: take in the fresh posts, look ahead, and plan."""

import numpy as np

from nextpoll.arrays import Floats, Ints
from nextpoll.compiled import compiled
from nextpoll.scheduling.forecast.activity import advance, count_post, look_ahead
from nextpoll.scheduling.forecast.beat import hear, steadiness
from nextpoll.scheduling.forecast.layout import FEED, MODEL
from nextpoll.scheduling.forecast.planner import MOST_POINTS, POINT, next_poll
from nextpoll.scheduling.forecast.rhythm import begin, learn_if_due, note_post
from nextpoll.scheduling.forecast.summer_time import local_time
from nextpoll.scheduling.policy import CONSTANTS, PRICE


@compiled
def step(parameters: Floats, state: Floats, now: int, posts: Ints, known: int, fresh: int) -> float:
    model, feed = parameters[CONSTANTS:].view(MODEL)[0], state.view(FEED)[0]
    activity, summer = feed.activity, model.common.summer
    now = local_time(summer, now)
    if activity.updated == 0:
        first = local_time(summer, posts[known - fresh]) if fresh else now
        activity.started = activity.updated = activity.last_post = first
        begin(model, feed.rhythm)
    for index in range(known - fresh, known):
        time = local_time(summer, posts[index])
        learn_if_due(model, feed.rhythm, time)
        note_post(feed.rhythm, time)
        advance(feed, time)
        count_post(activity, time)
        hear(feed.beat, time)
    learn_if_due(model, feed.rhythm, now)
    advance(feed, now)
    look_ahead(model, feed, now)
    feed.outlook.on_beat = model.knobs.beat_share * steadiness(feed.beat, now)
    return next_poll(model, feed, now, parameters[PRICE], np.empty(MOST_POINTS, POINT))
