"""The compiled step: take in the fresh posts, look ahead, and plan."""

import numpy as np

from nextpoll.arrays import Floats, Ints
from nextpoll.compiled import compiled
from nextpoll.polling.forecast.activity import advance, count_post, look_ahead
from nextpoll.polling.forecast.beat import hear, share_on_beat
from nextpoll.polling.forecast.layout import FEED, MODEL
from nextpoll.polling.forecast.planner import MOST_POINTS, POINT, next_poll
from nextpoll.polling.forecast.rhythm import blend, learn_if_due, note_post
from nextpoll.polling.policy import CONSTANTS, PRICE


@compiled
def step(parameters: Floats, state: Floats, now: int, posts: Ints, known: int, fresh: int) -> float:
    model, feed = parameters[CONSTANTS:].view(MODEL)[0], state.view(FEED)[0]
    activity = feed.activity
    if activity.updated == 0:
        activity.started = activity.updated = activity.last_post = (
            posts[known - fresh] if fresh else now
        )
        blend(model, feed.rhythm)
    for index in range(known - fresh, known):
        learn_if_due(model, feed.rhythm, posts[index])
        note_post(model, feed.rhythm, posts[index])
        advance(feed, posts[index])
        count_post(activity, posts[index])
        hear(feed.beat, posts[index])
    learn_if_due(model, feed.rhythm, now)
    advance(feed, now)
    look_ahead(model, feed, now)
    feed.outlook.on_beat = share_on_beat(feed.beat, now)
    return next_poll(model, feed, now, parameters[PRICE], np.empty(MOST_POINTS, POINT))
