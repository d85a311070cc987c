"""The default method's weight for each term, learned from the stream as it passes."""

import numpy as np

from nextpoll.compiled import helper
from nextpoll.stories import tokens
from nextpoll.stories.pool import BUCKETS, Pool, Records
from nextpoll.stories.tokens import CAPITAL, CASELESS, LOWER

# What one use of a term counts for, by its role. A post's own id is left out.
COUNTS = np.ones(tokens.ROLES)
COUNTS[[CAPITAL, tokens.TAG_WORD, tokens.NUMBER, tokens.MENTION]] = 1.1, 1.3, 0.25, 0.3
COUNTS[[tokens.LINK, tokens.REFERENCE, tokens.WORDING, tokens.OWN_ID]] = 0.5, 0.5, 0.01, -1

# All but the commonest terms weigh alike. With plain IDF an event's own name would count for less
# the larger the event, and a bar that suits one stream would not suit the next.
_IDF_CAP = 3.2
_IDF_PRIOR_POSTS = 170
_IDF_SHARE_BY_STORIES = 0.28
# Below the cap a word loses weight faster than a name. A name is seldom written in lower case.
_NAME_POWER, _WORD_POWER = 0.75, 1.9
_WORD_DISCOUNT = 0.2
_WORD_DISCOUNT_AMONG_NAMES = 0.8
# A term that was never seen cannot match, so it adds less to its post's norm.
_NOVEL_SHARE = 0.6
_HALVE_EVERY_POSTS = 1 << 16


@helper
def learn(pool: Pool, query: Records) -> float:
    """Count a post's terms and weigh them, and return the norm of the post."""
    clock = pool.clock[0]
    clock.posts_seen += 1
    if clock.posts_seen >= 2 * _HALVE_EVERY_POSTS:
        _halve(pool)
    capitals = lower = 0
    for item in query:
        capitals += item.role == CAPITAL
        lower += item.role == LOWER
    is_headline = capitals > 2 * lower + 2  # Its capitals do not mark names.
    square_norm = 0.0
    for item in query:
        term = pool.terms[item.term % BUCKETS]
        share = _NOVEL_SHARE if term.posts < 0.5 else 1.0
        term.posts += 1
        term.lower += (item.role == LOWER) + (item.role == CASELESS) / 2
        term.cased += not (is_headline and item.role == CAPITAL)
        by_posts = np.log1p((clock.posts_seen + _IDF_PRIOR_POSTS) / (term.posts + 1))
        by_stories = np.log1p((clock.stories_seen + _IDF_PRIOR_POSTS) / (term.stories + 1))
        idf = by_posts + _IDF_SHARE_BY_STORIES * (by_stories - by_posts)
        wordlike = (term.lower + 0.5) / (term.cased + 1)
        term.weight = 1 - _WORD_DISCOUNT * wordlike
        if idf < _IDF_CAP:
            term.weight *= (idf / _IDF_CAP) ** (
                _NAME_POWER + (_WORD_POWER - _NAME_POWER) * wordlike
            )
        term.name_weight = term.weight * (1 - _WORD_DISCOUNT_AMONG_NAMES * wordlike)
        item.weight = item.count * term.weight**2
        square_norm += share * (item.count * term.weight) ** 2
    return float(np.sqrt(square_norm))


@helper
def _halve(pool: Pool) -> None:
    """Halve all counts, so that weights follow the stream and rare terms do not pile up."""
    pool.clock[0].posts_seen /= 2
    pool.clock[0].stories_seen /= 2
    for term in pool.terms:
        term.posts /= 2
        term.stories /= 2
        term.cased /= 2
        term.lower /= 2
