"""The stories in memory, and the inverted index from a term to the stories that have it.

Everything is in a few flat arrays, which compiled code can walk and a checkpoint can copy.
Lists are linked by array index, and index 0 means none. Posts are known by their position in
the stream, from 1.
"""

from typing import Any, NamedTuple

import numpy as np

from nextpoll.compiled import helper

BUCKETS = 1 << 19
# The terms that a story's summary may hold. Past that it keeps the more useful half.
MAX_SUMMARY = 8192

ANY_STORY = 0

Records = Any  # A structured array, or one record of it.


def _dtype(**fields: str) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


CLOCK = _dtype(
    # How many of the stories that last used a term are looked at. It bounds the work for a post.
    reach="i8",
    post="i8",  # The position of the latest post.
    use="i8",  # The number of the latest use of a term.
    events="i8",  # How much of the event log is filled.
    posts_seen="f8",  # Like the counts in TERM, these two fade.
    stories_seen="f8",
    stories="i8",
    entries="i8",
    free_story="i8",
    free_entry="i8",
)
STORY = _dtype(
    size="i8",  # 0 in a free slot.
    root="i8",
    last_post="i8",
    last_at="i8",
    mean_at="f8",
    square_norm="f8",
    square_name_norm="f8",
    review_at="i8",  # The size at which it next looks for a story to merge with.
    # Scratch for a search: the product with the query, which is 0 between searches; the most that
    # one term added to it; and the product of the undamped counts.
    score="f8",
    peak="f8",
    name_score="f8",
    terms="i4",
    entry="i4",  # Its first entry; in a free slot, the next free slot.
)
# One term of one story's summary.
ENTRY = _dtype(
    term="i8",
    first_post="i8",
    last_use="i8",
    story="i4",
    count="f4",
    value="f4",  # The count as scores use it.
    sibling="i4",  # The story's next entry; in a free entry, the next free entry.
    newer="i4",  # Its neighbours in the term's bucket.
    older="i4",
)
# What is known of the terms that share a bucket.
TERM = _dtype(
    entry="i4", posts="f4", stories="f4", cased="f4", lower="f4", weight="f4", name_weight="f4"
)
# One term in one post, linked to the use before it in the same story.
USE = _dtype(post="i8", previous="i8")
POST = _dtype(at="i8", norm="f8", score="f8", story="i8")


class Pool(NamedTuple):
    """The arrays of the live stories. ``uses`` and ``posts`` are rings that hold the latest."""

    clock: Records
    stories: Records
    entries: Records
    terms: Records
    uses: Records
    posts: Records


DTYPES = Pool(CLOCK, STORY, ENTRY, TERM, USE, POST)


@helper
def open_story(pool: Pool) -> int:
    """Open a story whose root is the latest post, and return its slot."""
    clock = pool.clock[0]
    clock.stories += 1
    slot: int = clock.free_story or clock.stories
    story = pool.stories[slot]
    clock.free_story = story.entry
    story.root = clock.post
    story.entry = story.terms = story.review_at = story.last_at = 0
    story.square_norm = story.square_name_norm = story.mean_at = 0.0
    return slot


@helper
def release_story(pool: Pool, slot: int) -> None:
    clock, story = pool.clock[0], pool.stories[slot]
    while story.entry:
        story.entry = _release_entry(pool, story.entry)
    story.size = 0
    story.entry = clock.free_story
    clock.free_story = slot
    clock.stories -= 1


@helper
def find_entry(pool: Pool, slot: int, term: int) -> int:
    """Find a story's entry for a term, or with ``ANY_STORY`` the latest; 0 means none."""
    index: int = pool.terms[term % BUCKETS].entry
    for _ in range(pool.clock[0].reach):
        entry = pool.entries[index]
        if index == 0 or (entry.term == term and (entry.story == slot or slot == ANY_STORY)):
            return index
        index = entry.older
    return 0


@helper
def touch_entry(pool: Pool, slot: int, term: int) -> int:
    """Return the story's entry for a term, made if need be and put first in its bucket."""
    index = find_entry(pool, slot, term)
    if index:
        _unlink(pool, index)
    else:
        clock, story = pool.clock[0], pool.stories[slot]
        clock.entries += 1
        index = clock.free_entry or clock.entries
        entry = pool.entries[index]
        clock.free_entry = entry.sibling
        entry.term, entry.story, entry.first_post = term, slot, clock.post
        entry.count = entry.value = 0.0
        entry.last_use = 0
        entry.sibling = story.entry
        story.entry = index
        story.terms += 1
    bucket, entry = pool.terms[term % BUCKETS], pool.entries[index]
    entry.newer, entry.older = 0, bucket.entry
    if entry.older:
        pool.entries[entry.older].newer = index
    bucket.entry = index
    return index


@helper
def record_use(pool: Pool, index: int) -> None:
    """Note that the latest post has this entry's term."""
    clock, entry = pool.clock[0], pool.entries[index]
    clock.use += 1
    use = pool.uses[clock.use % len(pool.uses)]
    use.post, use.previous = clock.post, entry.last_use
    entry.last_use = clock.use


@helper
def record_post(pool: Pool, slot: int, at: int, norm: float) -> None:
    """Count the latest post in a story."""
    position, story = pool.clock[0].post, pool.stories[slot]
    story.size += 1
    story.last_post = position
    story.last_at = at if story.size == 1 else max(story.last_at, at)
    story.mean_at += (at - story.mean_at) / story.size
    post = pool.posts[position % len(pool.posts)]
    post.at, post.norm, post.story = at, norm, slot
    trim_summary(pool, slot)


@helper
def trim_summary(pool: Pool, slot: int) -> None:
    """Keep a large story's terms that are used most for the time since their last use."""
    story = pool.stories[slot]
    if story.terms <= MAX_SUMMARY:
        return
    indexes, worth = np.empty(story.terms, np.int64), np.empty(story.terms)
    for number in range(story.terms):
        entry = pool.entries[story.entry]
        indexes[number], story.entry = story.entry, entry.sibling
        worth[number] = entry.count / (pool.clock[0].use - entry.last_use + 1)
    least = nth_largest(worth, MAX_SUMMARY // 2)
    for number in range(story.terms):
        if worth[number] > least:
            pool.entries[indexes[number]].sibling = story.entry
            story.entry = indexes[number]
        else:
            _release_entry(pool, indexes[number])
            story.terms -= 1


@helper
def nth_largest(values: Records, rank: int) -> float:
    """Return the ``rank``-th largest of numbers that are not negative, or 0 if there are fewer.

    It bisects to four digits or so, because NumPy's selection takes seconds to compile.
    """
    if len(values) < rank:
        return 0.0
    low, high = -40.0, 40.0
    for _ in range(20):
        middle = (low + high) / 2
        bar, above = np.exp(middle), 0
        for value in values:
            above += value > bar
        low, high = (middle, high) if above >= rank else (low, middle)
    return float(np.exp(low))


@helper
def _unlink(pool: Pool, index: int) -> None:
    entry = pool.entries[index]
    if entry.newer:
        pool.entries[entry.newer].older = entry.older
    else:
        pool.terms[entry.term % BUCKETS].entry = entry.older
    if entry.older:
        pool.entries[entry.older].newer = entry.newer


@helper
def _release_entry(pool: Pool, index: int) -> int:
    """Free an entry, and return its sibling."""
    _unlink(pool, index)
    clock, entry = pool.clock[0], pool.entries[index]
    sibling: int = entry.sibling
    entry.sibling = clock.free_entry
    clock.free_entry = index
    clock.entries -= 1
    return sibling
