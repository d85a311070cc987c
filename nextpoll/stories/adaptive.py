"""The default method: cosine with weights learned from the stream, and stories that merge.

Given embeddings it is the semantic method, which decides by the margins of ``semantic``.

Its constants, and those of ``weights`` and ``merging``, were fitted on streams made of every
second event of CrisisLexT26, and some also to every second event of a sample of the UCI News
Aggregator. ``benchmarks.stories`` measures them on the other events.
"""

import numpy as np

from nextpoll.compiled import compiled, helper
from nextpoll.stories.merging import STRAY_POSTS, closeness, count_term, review
from nextpoll.stories.pool import (
    ANY_STORY,
    Pool,
    Records,
    find_entry,
    open_story,
    record_post,
    record_use,
)
from nextpoll.stories.semantic import (
    Meanings,
    count_post,
    has_meaning,
    join_margin,
    with_recent_stories,
)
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
from nextpoll.stories.tokens import LINK, REFERENCE, WORDING
from nextpoll.stories.weights import COUNTS, learn
from nextpoll.times import DAY

_JOIN_BAR = 0.206
# A story looks for another to merge with whenever it has grown by this share, or by so many.
_REVIEW_GROWTH, _REVIEW_POSTS = 1 / 5, 96
# A story is silent when so many posts have passed it by.
_SILENT_AFTER_POSTS = 256
# A link that keeps coming back may be a signature, so from then on it is one term among others.
_SIGHTINGS_OF_A_LINK = 5
_EXACT_WITHIN_SECONDS = 14 * DAY


@compiled
def group(pool: Pool, batch: Batch, bounds: Bounds, strictness: float, meanings: Meanings) -> None:
    clock = pool.clock[0]
    for number in range(len(batch.times)):
        clock.post += 1
        query = read_post(batch, number, COUNTS)
        if len(query):
            slot = _place(pool, batch, strictness, meanings, query, number)
            story = pool.stories[slot]
            if story.size >= max(2, story.review_at):
                story.review_at = story.size + min(int(story.size * _REVIEW_GROWTH), _REVIEW_POSTS)
                slot = review(pool, batch, bounds, strictness, meanings, slot)
            keep_bounds(pool, batch, bounds, slot)
        else:
            log(pool, batch, Event.SKIPPED.value, clock.post, 0)

        passed_by = clock.post - _SILENT_AFTER_POSTS
        slot = pool.posts[passed_by % len(pool.posts)].story
        story = pool.stories[slot]
        is_silent = story.size > 0 and story.last_post == passed_by
        if is_silent and (story.size <= STRAY_POSTS or has_meaning(meanings.stories, slot)):
            keep_bounds(
                pool, batch, bounds, review(pool, batch, bounds, strictness, meanings, slot)
            )


@helper
def _place(
    pool: Pool, batch: Batch, strictness: float, meanings: Meanings, query: Records, number: int
) -> int:
    """Put the latest post in a story, and return that."""
    clock, at = pool.clock[0], batch.times[number]
    norm = learn(pool, query)
    event, exact = _exact_match(pool, query, at)
    slot: int = pool.entries[exact].story
    parent = pool.entries[exact].first_post
    if not exact:
        slot = _nearest_story(pool, batch, strictness, meanings, query, norm, number)
        if slot:
            for item in query:  # Within a story, what few of its posts share says most.
                item.weight /= np.sqrt(1 + pool.entries[find_entry(pool, slot, item.term)].count)
            event = Event.SIMILAR.value
            parent = most_similar_post(pool, batch, query, slot, at, 0.0, 1.0)
        else:
            slot = open_story(pool)
            clock.stories_seen += 1
    log(pool, batch, event, clock.post, parent)
    for item in query:
        index = count_term(pool, slot, item.term, item.count)
        if event != Event.SAME_TEXT.value or pool.entries[index].last_use == 0:
            record_use(pool, index)  # A copy is no better a parent than its first.
    record_post(pool, slot, at, norm)
    if len(meanings.posts):
        is_first = pool.stories[slot].size == 1
        count_post(meanings.stories[slot], meanings.posts[number], query, is_first)
    return slot


@helper
def _exact_match(pool: Pool, query: Records, at: int) -> tuple[int, int]:
    """Return the best proof that the post belongs to a story, and its entry or else 0."""
    best, found = Event.STARTED.value, 0
    for item in query:
        if item.role == REFERENCE:
            event = Event.SAME_ORIGINAL.value
        elif item.role == WORDING:
            event = Event.SAME_TEXT.value
        elif item.role == LINK:
            event = Event.SAME_LINK.value
        else:
            continue
        index = find_entry(pool, ANY_STORY, item.term)
        entry = pool.entries[index]
        if (
            index
            and (found == 0 or event < best)
            and abs(at - pool.stories[entry.story].last_at) < _EXACT_WITHIN_SECONDS
            and (item.role != LINK or entry.count < _SIGHTINGS_OF_A_LINK * item.count)
        ):
            best, found = event, index
    return best, found


@helper
def _nearest_story(
    pool: Pool,
    batch: Batch,
    strictness: float,
    meanings: Meanings,
    query: Records,
    norm: float,
    number: int,
) -> int:
    best, top, at = 0, strictness, batch.times[number]
    is_embedded = has_meaning(meanings.posts, number)
    for slot in with_recent_stories(pool, batch, meanings, score_stories(pool, batch, query)):
        story = pool.stories[slot]
        cosine = story.score / (norm * np.sqrt(story.square_norm))
        story.score, margin = 0.0, cosine / _JOIN_BAR
        if is_embedded and has_meaning(meanings.stories, slot):
            margin = join_margin(meanings.posts[number], meanings.stories[slot], story, cosine, at)
        if margin > top and (margin := margin * closeness(at, story.last_at)) > top:
            best, top = slot, margin
    return best
