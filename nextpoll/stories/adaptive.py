"""The default method: cosine with weights learned from the stream, and stories that merge.

A story is a vector of its terms' counts, damped so that one hashtag cannot hide the rest. The
bar for joining or merging depends on the story's size and not on the stream: two short posts
are alike by chance, and one post is never very like the mean of a thousand.
"""

from typing import NamedTuple

import numpy as np

from nextpoll.arrays import Floats
from nextpoll.compiled import compiled
from nextpoll.stories import tokens
from nextpoll.stories.pool import (
    BUCKETS,
    REACH,
    Pool,
    Records,
    find_entry,
    nth_largest,
    open_story,
    record_post,
    record_use,
    release_story,
    touch_entry,
    trim_summary,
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
from nextpoll.stories.tokens import CAPITAL, CASELESS, LINK, LOWER, REFERENCE, WORDING
from nextpoll.times import DAY

_FADE_EVERY_POSTS = 1 << 16
_MOST_POSTS_BETWEEN_REVIEWS = 64
# A link that keeps coming back may be a signature, so from then on it is one term among others.
_SIGHTINGS_OF_A_LINK = 5
_EXACT_WITHIN_SECONDS = 14 * DAY


def role_counts(**changed: float) -> Floats:
    """What one use of a term counts for, by its role."""
    counts = {
        "LOWER": 1.0,
        "CAPITAL": 1.1,
        "CASELESS": 1.0,
        "NUMBER": 0.25,
        "TAG_WORD": 0.9,
        "HASHTAG": 1.0,
        "MENTION": 0.3,
        "LINK": 0.5,
        "REFERENCE": 0.5,
        "OWN_ID": -1.0,
        "WORDING": 0.01,
    } | changed
    return np.array([counts[name] for name in sorted(counts, key=vars(tokens).__getitem__)])


class Rules(NamedTuple):
    counts: Floats = role_counts()
    # A term's weight: its IDF up to a cap, less for a word that is often written in lower case.
    idf_cap: float = 3.2
    idf_prior: float = 170.0
    idf_by_stories: float = 0.5
    lower_case_discount: float = 0.3
    # The share of its square that a term never seen before adds to its post's norm.
    novel_share: float = 0.6
    damping: float = 0.48
    # Each bar moves from its first value towards its last, half-way after so many more posts.
    join_first: float = 0.22
    join_last: float = 0.155
    join_half_way: float = 1.5
    merge_first: float = 0.13
    merge_last: float = 0.28
    merge_half_way: float = 3.7
    merge_slope: float = 0.0
    peak_discount: float = 0.0
    name_power: float = 0.6
    word_power: float = 2.0
    merge_terms: float = 110.0
    # A small story that has been silent for a while may join an established one at a low bar.
    stray_size: float = 7.0
    stray_wait_posts: float = 128.0
    stray_bar: float = 0.085
    established_size: float = 10.0
    fade_days: float = 15.0
    strictness: float = 1.0


@compiled
def group(pool: Pool, batch: Batch, bounds: Bounds, rules: Rules) -> None:
    clock = pool.clock[0]
    for number, at in enumerate(batch.times):
        clock.post += 1
        if clock.post % _FADE_EVERY_POSTS == 0:
            _fade(pool)
        query = read_post(batch, number, rules.counts)
        if len(query) == 0:
            log(pool, batch, Event.SKIPPED.value, clock.post, 0)
            continue
        slot = _place(pool, batch, rules, query, at)
        story = pool.stories[slot]
        if story.size >= max(2, story.review_at):
            story.review_at = story.size + min(story.size // 7, _MOST_POSTS_BETWEEN_REVIEWS)
            slot = _review(pool, batch, bounds, rules, slot, False)
        keep_bounds(pool, batch, bounds, slot)

        silent_since = clock.post - int(rules.stray_wait_posts)
        slot = pool.posts[silent_since % len(pool.posts)].story
        story = pool.stories[slot]
        if story.last_post == silent_since and 0 < story.size <= rules.stray_size:
            keep_bounds(pool, batch, bounds, _review(pool, batch, bounds, rules, slot, True))


@compiled
def _place(pool: Pool, batch: Batch, rules: Rules, query: Records, at: int) -> int:
    """Put the latest post in a story, and return that."""
    clock = pool.clock[0]
    norm = _learn(pool, rules, query)
    event, exact = _exact_match(pool, query, at)
    slot: int = pool.entries[exact].story
    parent = pool.entries[exact].first_post
    if not exact:
        slot = _nearest_story(pool, batch, rules, query, norm, at)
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
        index = _add(pool, rules, slot, item.term, item.count)
        if event != Event.SAME_TEXT.value or pool.entries[index].last_use == 0:
            record_use(pool, index)  # A copy is no better a parent than its first.
    record_post(pool, slot, at, norm)
    return slot


@compiled
def _learn(pool: Pool, rules: Rules, query: Records) -> float:
    """Count the post's terms, weigh them, and return the norm of the post."""
    clock = pool.clock[0]
    clock.posts_seen += 1
    capitals = lower = 0
    for item in query:
        capitals += item.role == CAPITAL
        lower += item.role == LOWER
    is_headline = capitals > 2 * lower + 2  # Its capitals do not mark names.
    square_norm = 0.0
    for item in query:
        term = pool.terms[item.term % BUCKETS]
        share = rules.novel_share if term.posts < 0.5 else 1.0
        term.posts += 1
        term.lower += (item.role == LOWER) + (item.role == CASELESS) / 2
        term.cased += not (is_headline and item.role == CAPITAL)
        by_posts = np.log1p((clock.posts_seen + rules.idf_prior) / (term.posts + 1))
        # The name of a large event is in many posts but in few stories, and must keep its weight.
        by_stories = np.log1p((clock.stories_seen + rules.idf_prior) / (term.stories + 1))
        idf = by_posts + rules.idf_by_stories * (by_stories - by_posts)
        common = (term.lower + 0.5) / (term.cased + 1)
        power = rules.name_power + (rules.word_power - rules.name_power) * common
        term.weight = 1 - rules.lower_case_discount * common
        if idf < rules.idf_cap:
            term.weight *= (idf / rules.idf_cap) ** power
        item.weight = item.count * term.weight**2
        square_norm += share * (item.count * term.weight) ** 2
    return float(np.sqrt(square_norm))


@compiled
def _exact_match(pool: Pool, query: Records, at: int) -> tuple[int, int]:
    """The best proof that the post belongs to a story, and the entry that it is; or 0."""
    best, found = Event.STARTED.value, 0
    for item in query:
        bucket = pool.terms[item.term % BUCKETS]
        if item.role == REFERENCE:
            event = Event.SAME_ORIGINAL.value
        elif item.role == WORDING:
            event = Event.SAME_TEXT.value
        elif item.role == LINK:
            event = Event.SAME_LINK.value
        else:
            continue
        index = bucket.entry
        for _ in range(REACH):
            if index == 0 or pool.entries[index].term == item.term:
                break
            index = pool.entries[index].older
        entry = pool.entries[index]
        if (
            entry.term == item.term
            and (found == 0 or event < best)
            and abs(at - pool.stories[entry.story].last_at) < _EXACT_WITHIN_SECONDS
            and (item.role != LINK or entry.count < _SIGHTINGS_OF_A_LINK * item.count)
        ):
            best, found = event, index
    return best, found


@compiled
def _nearest_story(
    pool: Pool, batch: Batch, rules: Rules, query: Records, norm: float, at: int
) -> int:
    best, top = 0, rules.strictness
    lowest_bar = min(rules.join_first, rules.join_last)
    for slot in score_stories(pool, batch, query):
        story = pool.stories[slot]
        cosine = story.score / (norm * np.sqrt(story.square_norm))
        story.score = 0.0
        if cosine > top * lowest_bar:
            bar = _bar(rules.join_first, rules.join_last, rules.join_half_way, story.size)
            margin = cosine * _closeness(rules, at, story.last_at) / bar
            if margin > top:
                best, top = slot, margin
    return best


@compiled
def _review(pool: Pool, batch: Batch, bounds: Bounds, rules: Rules, slot: int, stray: bool) -> int:
    """Merge the story with the one most like it, if any is like enough. Returns what remains."""
    story = pool.stories[slot]
    best, top = 0, rules.strictness
    for other_slot in score_stories(pool, batch, _key_terms(pool, batch, rules, slot)):
        other = pool.stories[other_slot]
        cosine = (other.score - (0 if stray else rules.peak_discount) * other.peak) / np.sqrt(
            story.square_norm * other.square_norm
        )
        other.score = 0.0
        if other_slot == slot or 0 < bounds.posts_per_story < story.size + other.size:
            continue
        if not stray:
            size = min(story.size, other.size)
            bar = _bar(rules.merge_first, rules.merge_last, rules.merge_half_way, size)
            bar *= (size / 30) ** rules.merge_slope
        elif other.size >= max(rules.established_size, story.size + 1):
            bar = rules.stray_bar
        else:
            continue
        if cosine > top * bar:
            margin = cosine * _closeness(rules, story.last_at, other.last_at) / bar
            if margin > top:
                best, top = other_slot, margin
    if best == 0:
        return slot
    if pool.stories[best].size > story.size:
        slot, best = best, slot
    _merge(pool, batch, rules, slot, best)
    return slot


@compiled
def _key_terms(pool: Pool, batch: Batch, rules: Rules, slot: int) -> Records:
    """The story's weightiest terms as a query. Its norm is brought up to date on the way."""
    story = pool.stories[slot]
    query, sizes = batch.query[: story.terms], np.empty(story.terms)
    index, square_norm = story.entry, 0.0
    for number, item in enumerate(query):
        entry = pool.entries[index]
        weight = pool.terms[entry.term % BUCKETS].weight
        sizes[number] = weight * entry.value
        item.term, item.weight = entry.term, weight * sizes[number]
        square_norm += sizes[number] ** 2
        index = entry.sibling
    story.square_norm = square_norm
    least = nth_largest(sizes, int(rules.merge_terms))
    for number, item in enumerate(query):
        item.weight *= sizes[number] > least
    return query


@compiled
def _merge(pool: Pool, batch: Batch, rules: Rules, slot: int, smaller: int) -> None:
    """The tree that began later hangs under the other's first post with a telling shared term."""
    story, other = pool.stories[slot], pool.stories[smaller]
    root, later_root = min(story.root, other.root), max(story.root, other.root)
    parent, top = root, 0.0
    index = other.entry
    while index:
        theirs, term = pool.entries[index], pool.terms[pool.entries[index].term % BUCKETS]
        term.stories = max(0, term.stories - 1)
        ours = pool.entries[_add(pool, rules, slot, theirs.term, theirs.count)]
        if ours.last_use:
            first = ours.first_post if story.root == root else theirs.first_post
            telling = term.weight * theirs.count / np.sqrt(ours.count)
            if first < later_root and telling > top:
                parent, top = first, telling
        ours.first_post = min(ours.first_post, theirs.first_post)
        ours.last_use = ours.last_use or theirs.last_use
        index = theirs.sibling
    log(pool, batch, Event.MERGED.value, later_root, parent)
    story.root = root
    story.size += other.size
    story.last_post = max(story.last_post, other.last_post)
    story.last_at = max(story.last_at, other.last_at)
    pool.clock[0].stories_seen = max(0, pool.clock[0].stories_seen - 1)
    release_story(pool, smaller)
    trim_summary(pool, slot)


@compiled
def _add(pool: Pool, rules: Rules, slot: int, term: int, count: float) -> int:
    index = touch_entry(pool, slot, term)
    entry, known = pool.entries[index], pool.terms[term % BUCKETS]
    known.stories += entry.count == 0
    before = entry.value
    entry.count += count
    entry.value = entry.count**rules.damping if entry.count > 1 else entry.count
    pool.stories[slot].square_norm += known.weight**2 * (entry.value**2 - before**2)
    return index


@compiled
def _fade(pool: Pool) -> None:
    """Halve what was learned, so that weights follow the stream and rare terms do not pile up."""
    pool.clock[0].posts_seen /= 2
    pool.clock[0].stories_seen /= 2
    for term in pool.terms:
        term.posts /= 2
        term.stories /= 2
        term.cased /= 2
        term.lower /= 2


@compiled
def _bar(first: float, last: float, half_way: float, size: int) -> float:
    return last + (first - last) * half_way / (half_way + size - 1)


@compiled
def _closeness(rules: Rules, at: int, other_at: int) -> float:
    return float(np.exp(-abs(at - other_at) / (DAY * rules.fade_days)))
