"""The steps that both methods take for a post, and the log of what they decide."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from nextpoll.arrays import Floats, Ints
from nextpoll.compiled import helper
from nextpoll.stories.pool import (
    BUCKETS,
    MAX_SUMMARY,
    Pool,
    Records,
    find_entry,
    nth_largest,
    release_story,
)
from nextpoll.stories.terms import ROLE_BITS, PostTerms
from nextpoll.stories.tokens import TAG_WORD, WORDING
from nextpoll.times import DAY

_MAX_WORDS = 48
_MAX_MARKS = 16
_WORDS_OF_A_COPY = 4
MAX_TERMS = _MAX_WORDS + _MAX_MARKS + 1

# A term of the post or story that is being looked up. `weight` multiplies an entry's value, and
# `count` its count.
QUERY = np.dtype([("term", "i8"), ("role", "i8"), ("count", "f8"), ("weight", "f8")])
# The most that one post can add: its own terms, and those that a merge copies before it frees.
SPARE_ENTRIES = MAX_SUMMARY + 4 * MAX_TERMS
# How many of the latest posts with a term, in a story, may become the parent.
_USES_PER_TERM = 32
_SHARE_TO_EVICT = 16


class Event(IntEnum):
    """What happened to a post. A row of the log is (event, post, the other post)."""

    SKIPPED = 0  # It has no terms.
    STARTED = 1
    SAME_ORIGINAL = 2
    SAME_TEXT = 3
    SAME_LINK = 4
    SIMILAR = 5
    MERGED = 6  # It was a root, and its tree now hangs under the other post.
    ARCHIVED = 7  # It is a root, and its story left the pool.


class Batch(NamedTuple):
    """The posts to group, with room to work. Post ``i``'s terms start at ``offsets[i]``."""

    times: Ints
    offsets: Ints
    terms: Ints
    events: Ints
    query: Records
    found: Ints


class Bounds(NamedTuple):
    """The limits of the pool, where 0 means none."""

    stories: int
    posts_per_story: int


def new_batch(pool: Pool, times: Ints, terms: PostTerms) -> Batch:
    most_stories = int(pool.clock[0]["stories"]) + len(times)
    return Batch(
        times,
        *terms,
        events=np.empty((len(times) + most_stories + len(times), 3), np.int64),
        query=np.empty(MAX_SUMMARY + MAX_TERMS, QUERY),
        found=np.empty(most_stories + MAX_TERMS * _USES_PER_TERM + 1, np.int64),
    )


@helper
def log(pool: Pool, batch: Batch, event: int, post: int, other: int) -> None:
    clock = pool.clock[0]
    row = batch.events[clock.events]
    row[0], row[1], row[2] = event, post, other
    clock.events += 1


@helper
def read_post(batch: Batch, number: int, counts: Floats) -> Records:
    """Return the post's first distinct terms, but none in a role whose count is negative."""
    query = batch.query
    size = words = wording = 0
    for value in batch.terms[batch.offsets[number] : batch.offsets[number + 1]]:
        term, role = value >> ROLE_BITS, value & ((1 << ROLE_BITS) - 1)
        is_word = role <= TAG_WORD
        if counts[role] < 0 or (words == _MAX_WORDS if is_word else size - words == _MAX_MARKS):
            continue
        place = 0
        while place < size and query[place].term != term:
            place += 1
        item = query[place]
        if place == size or counts[role] > item.count:
            item.term, item.role, item.count = term, role, counts[role]
        if place == size:
            size += 1
            words += is_word
            wording ^= term * is_word
    if words >= _WORDS_OF_A_COPY and counts[WORDING] >= 0:
        query[size].term, query[size].role, query[size].count = wording, WORDING, counts[WORDING]
        size += 1
    return query[:size]


@helper
def score_stories(pool: Pool, batch: Batch, query: Records) -> Ints:
    """Score the stories that share a term with the query. The caller clears their scores."""
    entries, stories, found = pool.entries, pool.stories, batch.found
    walking = np.empty((len(query), 2), np.int64)  # A term's place in the query; its next entry.
    size = left = 0
    for number, item in enumerate(query):
        walking[left, 0], walking[left, 1] = number, pool.terms[item.term % BUCKETS].entry
        left += item.weight > 0 and walking[left, 1] != 0
    # The lists are walked side by side, so that their waits for memory overlap.
    for _ in range(pool.clock[0].reach):
        lists, left = left, 0
        for row in range(lists):
            item, entry = query[walking[row, 0]], entries[walking[row, 1]]
            walking[left, 0], walking[left, 1] = walking[row, 0], entry.older
            left += entry.older != 0
            if entry.term == item.term:
                story = stories[entry.story]
                if story.score == 0:
                    found[size] = entry.story
                    size += 1
                    story.peak = story.name_score = 0.0
                story.score += item.weight * entry.value
                story.name_score += item.count * entry.count
                story.peak = max(story.peak, item.weight * entry.value)
    return batch.found[:size]


@helper
def most_similar_post(
    pool: Pool, batch: Batch, query: Records, slot: int, at: int, time_weight: float, unit: float
) -> int:
    """Find the story's post with the most weight of shared terms over its norm, plus closeness.

    When every such post has left the rings, it is the first that had the weightiest term.
    """
    clock, story = pool.clock[0], pool.stories[slot]
    oldest_post, oldest_use = clock.post - len(pool.posts), max(0, clock.use - len(pool.uses))
    best: int = story.root
    size, heaviest = 0, 0.0
    for item in query:
        index = find_entry(pool, slot, item.term) if item.weight > 0 else 0
        if index == 0:
            continue
        entry = pool.entries[index]
        if item.weight > heaviest:
            best, heaviest = entry.first_post, item.weight
        number = entry.last_use
        for _ in range(_USES_PER_TERM):
            use = pool.uses[number % len(pool.uses)]
            if number <= oldest_use or use.post <= oldest_post:
                break
            post = pool.posts[use.post % len(pool.posts)]
            if post.score == 0:
                batch.found[size] = use.post
                size += 1
            post.score += item.weight
            number = use.previous
    if time_weight > 0 and story.last_post > oldest_post:
        batch.found[size] = story.last_post
        size += 1
    top = 0.0
    for position in batch.found[:size]:
        post = pool.posts[position % len(pool.posts)]
        score = post.score / post.norm + time_weight / (abs(at - post.at) / unit + 1)
        post.score = 0.0
        if score > top:
            best, top = position, score
    return best


@helper
def keep_bounds(pool: Pool, batch: Batch, bounds: Bounds, slot: int) -> None:
    """Close the story if it is full, and make room for the next post."""
    if 0 < bounds.posts_per_story <= pool.stories[slot].size:
        _archive(pool, batch, slot)
    clock = pool.clock[0]
    while bounds.stories and (
        clock.stories >= bounds.stories or clock.entries + SPARE_ENTRIES >= len(pool.entries)
    ):
        # Silence counts in posts and in days, and a large story may be silent for longer.
        idle = np.zeros(len(pool.stories))
        for number, story in enumerate(pool.stories):
            if story.size:
                days = abs(pool.stories[slot].last_at - story.last_at) / DAY
                posts = clock.post - story.last_post + 1
                idle[number] = posts * (1 + days) / np.sqrt(story.size)
        limit = nth_largest(idle, clock.stories // _SHARE_TO_EVICT + 1)
        for number in range(len(idle)):
            if idle[number] > limit:
                _archive(pool, batch, number)


@helper
def _archive(pool: Pool, batch: Batch, slot: int) -> None:
    log(pool, batch, Event.ARCHIVED.value, pool.stories[slot].root, 0)
    release_story(pool, slot)
