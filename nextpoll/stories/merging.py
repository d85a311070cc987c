"""How the default method finds that two stories are one event, and makes them one.

A story is a vector of its terms' counts, damped so that one hashtag cannot hide the rest.
"""

import numpy as np

from nextpoll.compiled import helper
from nextpoll.stories.pool import (
    BUCKETS,
    Pool,
    Records,
    nth_largest,
    release_story,
    touch_entry,
    trim_summary,
)
from nextpoll.stories.semantic import (
    Meanings,
    add_row,
    has_meaning,
    merge_margin,
    with_recent_stories,
)
from nextpoll.stories.steps import Batch, Bounds, Event, log, score_stories
from nextpoll.times import DAY

_DAMPING = 0.47
_KEY_TERMS = 114
_FADE_SECONDS = 15 * DAY
# Two samples of one event look more alike the larger they are, so the bar rises with the size of
# the smaller story: quickly over its first posts, and then as a small power.
_FIRST_BAR, _USUAL_BAR, _HALF_WAY_POSTS = 0.145, 0.215, 3.7
_USUAL_POSTS, _BAR_POWER = 30, 0.153
# One shared term is little evidence: a fire and a flood may be in the same place.
_PEAK_DISCOUNT = 0.765
# Nor are shared words without shared names: all earthquakes are described alike.
_NAME_SHARE, _NAME_FLOOR = 0.259, 0.01
# A small story that has gone silent may join an established one at a low bar. The bar rises with
# its size, or large stories would swallow small events.
STRAY_POSTS, _STRAY_BAR, _STRAY_POWER, _ESTABLISHED_POSTS = 10, 0.091, 0.4, 20


@helper
def closeness(at: int, other_at: int) -> float:
    return float(np.exp(-abs(at - other_at) / _FADE_SECONDS))


@helper
def count_term(pool: Pool, slot: int, term: int, count: float) -> int:
    """Add to a term's count in a story, and return its entry."""
    index = touch_entry(pool, slot, term)
    entry, story, known = pool.entries[index], pool.stories[slot], pool.terms[term % BUCKETS]
    known.stories += entry.count == 0
    story.square_name_norm += known.name_weight**2 * count * (count + 2 * entry.count)
    before = entry.value
    entry.count += count
    entry.value = entry.count**_DAMPING if entry.count > 1 else entry.count
    story.square_norm += known.weight**2 * (entry.value**2 - before**2)
    return index


@helper
def review(
    pool: Pool, batch: Batch, bounds: Bounds, strictness: float, meanings: Meanings, slot: int
) -> int:
    """Merge the story with the one most like it, if that is like enough, and return its slot."""
    story = pool.stories[slot]
    is_silent = story.last_post < pool.clock[0].post
    rows, is_embedded = meanings.stories, has_meaning(meanings.stories, slot)
    best, top = 0, strictness
    sharing = score_stories(pool, batch, _key_terms(pool, batch, slot))
    for other_slot in with_recent_stories(pool, batch, meanings, sharing):
        other = pool.stories[other_slot]
        if other_slot != slot and not 0 < bounds.posts_per_story < story.size + other.size:
            if is_embedded and has_meaning(rows, other_slot):
                margin = merge_margin(rows[slot], rows[other_slot], story, other, is_silent)
            elif is_silent and story.size <= STRAY_POSTS:
                margin = _stray_margin(story, other)
            else:
                margin = _margin(story, other)
            if margin > top and (margin := margin * closeness(story.last_at, other.last_at)) > top:
                best, top = other_slot, margin
        other.score = 0.0
    if best == 0:
        return slot
    if pool.stories[best].size > story.size:
        slot, best = best, slot
    if len(rows):
        add_row(rows[slot], rows[best], 1.0)
    _merge(pool, batch, slot, best)
    return slot


@helper
def _margin(story: Records, other: Records) -> float:
    """Return the likeness of two stories over the bar that it has to pass."""
    shared = other.score - _PEAK_DISCOUNT * other.peak
    cosine = shared / np.sqrt(story.square_norm * other.square_norm)
    size = min(story.size, other.size)
    if cosine < _FIRST_BAR / 10:
        return 0.0
    names = other.name_score / np.sqrt(story.square_name_norm * other.square_name_norm)
    bar = _USUAL_BAR + (_FIRST_BAR - _USUAL_BAR) * _HALF_WAY_POSTS / (_HALF_WAY_POSTS + size - 1)
    likeness = cosine * ((names + _NAME_FLOOR) / cosine) ** _NAME_SHARE
    return float(likeness / (bar * (size / _USUAL_POSTS) ** _BAR_POWER))


@helper
def _stray_margin(story: Records, other: Records) -> float:
    if other.size < max(_ESTABLISHED_POSTS, story.size + 1):
        return 0.0
    bar = _STRAY_BAR * story.size**_STRAY_POWER
    return float(other.score / np.sqrt(story.square_norm * other.square_norm) / bar)


@helper
def _key_terms(pool: Pool, batch: Batch, slot: int) -> Records:
    """Return the story's weightiest terms as a query, and renew its norms on the way."""
    story = pool.stories[slot]
    query, sizes = batch.query[: story.terms], np.empty(story.terms)
    index = story.entry
    story.square_norm = story.square_name_norm = 0.0
    for number, item in enumerate(query):
        entry = pool.entries[index]
        known = pool.terms[entry.term % BUCKETS]
        sizes[number] = known.weight * entry.value
        item.term, item.weight = entry.term, known.weight * sizes[number]
        item.count = known.name_weight**2 * entry.count
        story.square_norm += sizes[number] ** 2
        story.square_name_norm += item.count * entry.count
        index = entry.sibling
    least = nth_largest(sizes, _KEY_TERMS)
    for number, item in enumerate(query):
        item.weight *= sizes[number] > least
    return query


@helper
def _merge(pool: Pool, batch: Batch, slot: int, smaller: int) -> None:
    """Hang the later tree under the other's first post that has a telling shared term."""
    story, other = pool.stories[slot], pool.stories[smaller]
    root, later_root = min(story.root, other.root), max(story.root, other.root)
    parent, top = root, 0.0
    index = other.entry
    while index:
        theirs = pool.entries[index]
        known = pool.terms[theirs.term % BUCKETS]
        known.stories = max(0, known.stories - 1)
        ours = pool.entries[count_term(pool, slot, theirs.term, np.float64(theirs.count))]
        if ours.last_use:
            first = ours.first_post if story.root == root else theirs.first_post
            telling = known.weight * theirs.count / np.sqrt(ours.count)
            if first < later_root and telling > top:
                parent, top = first, telling
        ours.first_post = min(ours.first_post, theirs.first_post)
        ours.last_use = ours.last_use or theirs.last_use
        index = theirs.sibling
    log(pool, batch, Event.MERGED.value, later_root, parent)
    story.root = root
    story.size += other.size
    story.mean_at += (other.mean_at - story.mean_at) * other.size / story.size
    story.last_post = max(story.last_post, other.last_post)
    story.last_at = max(story.last_at, other.last_at)
    pool.clock[0].stories_seen = max(0, pool.clock[0].stories_seen - 1)
    release_story(pool, smaller)
    trim_summary(pool, slot)
