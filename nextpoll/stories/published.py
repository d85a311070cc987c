"""The method of Huang and Lu (2015): fixed weights on time and on four sets of terms."""

from typing import NamedTuple

import numpy as np

from nextpoll.arrays import Floats
from nextpoll.compiled import compiled, helper
from nextpoll.settings import PublishedSettings, Weights
from nextpoll.stories import tokens
from nextpoll.stories.pool import Pool, Records, open_story, record_post, record_use, touch_entry
from nextpoll.stories.steps import (
    Batch,
    Bounds,
    Event,
    keep_bounds,
    log,
    most_similar_post,
    read_post,
    score_stories,
)

_WORDS, _URLS, _HASHTAGS, _REFERENCES, _NO_SET = range(5)
_SETS = np.full(tokens.ROLES, _NO_SET)
_SETS[[tokens.LOWER, tokens.CAPITAL, tokens.CASELESS, tokens.NUMBER]] = _WORDS
_SETS[[tokens.LINK, tokens.HASHTAG, tokens.REFERENCE]] = _URLS, _HASHTAGS, _REFERENCES
# A post's own id is kept, though it is in no set, so that a reference to it overlaps.
_COUNTS = np.where(_SETS == _NO_SET, -1.0, 1.0)
_COUNTS[tokens.OWN_ID] = 0.0
_TINY = 1e-12


class Rules(NamedTuple):
    """The settings as compiled code takes them. Weights are indexed by set, with time last."""

    story_weights: Floats
    parent_weights: Floats
    threshold: float
    time_unit_seconds: float


def rules(settings: PublishedSettings) -> Rules:
    def array(weights: Weights) -> Floats:
        return np.array(
            [weights.words, weights.urls, weights.hashtags, weights.references, weights.time]
        )

    return Rules(
        array(settings.story_weights),
        array(settings.parent_weights),
        settings.threshold,
        settings.time_unit_seconds,
    )


@compiled
def group(pool: Pool, batch: Batch, bounds: Bounds, rules: Rules) -> None:
    clock = pool.clock[0]
    for number, at in enumerate(batch.times):
        clock.post += 1
        query = read_post(batch, number, _COUNTS)
        if len(query) == 0:
            log(pool, batch, Event.SKIPPED.value, clock.post, 0)
            continue
        slot = _best_story(pool, batch, rules, query, at)
        if slot:
            parent = _parent(pool, batch, rules, query, slot, at)
            log(pool, batch, Event.SIMILAR.value, clock.post, parent)
        else:
            slot = open_story(pool)
            log(pool, batch, Event.STARTED.value, clock.post, 0)
        for item in query:
            index = touch_entry(pool, slot, item.term)
            pool.entries[index].count += 1
            pool.entries[index].value = 1
            record_use(pool, index)
        record_post(pool, slot, at, 1.0)
        keep_bounds(pool, batch, bounds, slot)


@helper
def _best_story(pool: Pool, batch: Batch, rules: Rules, query: Records, at: int) -> int:
    for item in query:
        # Sharing a term makes a story a candidate even where the term's set has no weight.
        item.weight = item.count * max(rules.story_weights[_SETS[item.role]], _TINY)
    best, top = 0, rules.threshold
    for slot in score_stories(pool, batch, query):
        story = pool.stories[slot]
        closeness = 1 / (abs(at - story.mean_at) / rules.time_unit_seconds + 1)
        score = story.score + rules.story_weights[-1] * closeness
        story.score = 0.0
        if score > top:
            best, top = slot, score
    return best


@helper
def _parent(pool: Pool, batch: Batch, rules: Rules, query: Records, slot: int, at: int) -> int:
    sizes = np.zeros(_NO_SET + 1)
    for item in query:
        sizes[_SETS[item.role]] += 1
    for item in query:
        item.weight = item.count * rules.parent_weights[_SETS[item.role]] / sizes[_SETS[item.role]]
    time_weight = rules.parent_weights[-1]
    return most_similar_post(pool, batch, query, slot, at, time_weight, rules.time_unit_seconds)
