"""What the semantic method adds to the default one: what posts mean, and when they appeared.

Words, links and the embedding each add to the logarithm of a margin, so it takes agreement in all
to pass: two floods mean the same, but share no names. The constants were fitted to every second
event of CrisisLexT26 and of a sample of the UCI News Aggregator, thinned and reshuffled at random.
``benchmarks.story_events`` measures them on the other events too.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextpoll.arrays import Ints
from nextpoll.compiled import helper, kernel
from nextpoll.stories.pool import Pool, Records
from nextpoll.stories.steps import Batch
from nextpoll.stories.tokens import HASHTAG, MENTION
from nextpoll.times import HOUR

Rows = NDArray[np.float32]

# After the sum of its posts' vectors, a story's row has the square of that sum, the number of
# vectors in it, and the number of posts with a hashtag or a mention.
EXTRA_COLUMNS = 3
SQUARE, EMBEDDED, SOCIAL = range(-EXTRA_COLUMNS, 0)

# The stories of so many latest posts are candidates even without a shared term.
_RECENT_POSTS = 64
# Until a story shows otherwise, two of its posts are taken to have this cosine.
_USUAL_COSINE, _USUAL_PAIRS, _LEAST_COSINE = 0.41, 4.2, 0.02
# The cosine of words at which they count neither for nor against.
_EVEN_WORDS = 0.2
# News moves on within a day, and what comes much later is a new turn. Talk goes on for weeks.
_NEWS_SECONDS = 16 * HOUR

_JOIN_MEANING, _JOIN_AT, _JOIN_WORD_FLOOR = 3.1, 0.69, 0.095
_JOIN_TIME, _JOIN_SIZE, _JOIN_EVEN_POSTS = 0.25, 0.05, 30

_MERGE_MEANING, _MERGE_AT, _MERGE_WORD_FLOOR = 1.94, 0.8, 0.037
_MERGE_PEAK_DISCOUNT, _MERGE_NAMES, _MERGE_NAME_FLOOR = 0.83, 0.19, 0.016
_MERGE_TIME, _MERGE_SOCIAL = 0.3, 0.37
# The larger the smaller story, the surer a merge has to be; and one post proves little.
_MERGE_SIZE, _MERGE_EVEN_POSTS, _MERGE_FEW = 0.24, 10, 0.27
_SILENT_BONUS, _SILENT_POWER = 1.05, 0.53


class Meanings(NamedTuple):
    """A row for each post of the batch, and for each slot of the pool. Other methods have none."""

    posts: Rows
    stories: Rows


def rows_of(vectors: NDArray[np.int8]) -> Rows:
    """Give each post the row that a story of it alone would have."""
    rows = np.zeros((len(vectors), vectors.shape[1] + EXTRA_COLUMNS), np.float32)
    lengths = np.sqrt(np.square(vectors, dtype=np.int32).sum(axis=1, keepdims=True))
    rows[:, :SQUARE] = vectors / lengths.clip(1)
    rows[:, SQUARE] = rows[:, EMBEDDED] = lengths[:, 0] > 0
    return rows


@helper
def has_meaning(rows: Rows, row: int) -> bool:
    return len(rows) > 0 and rows[row, EMBEDDED] > 0


@helper
def with_recent_stories(pool: Pool, batch: Batch, meanings: Meanings, found: Ints) -> Ints:
    """Add candidates to those that ``score_stories`` has found."""
    size, now = len(found), pool.clock[0].post
    for position in range(max(1, now - _RECENT_POSTS * (len(meanings.stories) > 0)), now):
        slot = pool.posts[position % len(pool.posts)].story
        story = pool.stories[slot]
        if story.size and story.score == 0:
            story.score, story.peak, story.name_score = 1e-9, 0.0, 0.0
            batch.found[size] = slot
            size += 1
    return batch.found[:size]


@helper
def join_margin(post: Rows, row: Rows, story: Records, words: float, at: int) -> float:
    """Return a post's likeness to a story over the bar that it has to pass."""
    return float(
        np.exp(
            _JOIN_MEANING * (_dot(post, row) / _true_length(row) - _JOIN_AT)
            + _evidence(words, _JOIN_WORD_FLOOR)
            + _JOIN_SIZE * np.log(story.size / _JOIN_EVEN_POSTS)
            - _JOIN_TIME * _distance(at, story.mean_at) * (1 - row[SOCIAL] / story.size)
        )
    )


@helper
def merge_margin(
    row: Rows, other_row: Rows, story: Records, other: Records, is_silent: bool
) -> float:
    """Return the likeness of two stories over the bar that it has to pass."""
    meaning = _dot(row, other_row) / (_true_length(row) * _true_length(other_row))
    shared = other.score - _MERGE_PEAK_DISCOUNT * other.peak
    words = shared / np.sqrt(story.square_norm * other.square_norm)
    names = other.name_score / np.sqrt(story.square_name_norm * other.square_name_norm)
    social = max(row[SOCIAL] / story.size, other_row[SOCIAL] / other.size)
    size = min(story.size, other.size)
    return float(
        np.exp(
            _MERGE_MEANING * (meaning - _MERGE_AT)
            + _evidence(words, _MERGE_WORD_FLOOR)
            + _MERGE_NAMES * _evidence(names, _MERGE_NAME_FLOOR)
            - _MERGE_SIZE * np.log(size / _MERGE_EVEN_POSTS)
            - _MERGE_FEW / size
            - _MERGE_TIME * _distance(story.mean_at, other.mean_at) * (1 - social)
            + _MERGE_SOCIAL * social
            + (is_silent and other.size > story.size) * _SILENT_BONUS / size**_SILENT_POWER
        )
    )


@helper
def count_post(row: Rows, post: Rows, query: Records, is_first: bool) -> None:
    post[SOCIAL] = 0
    for item in query:
        if item.role == HASHTAG or item.role == MENTION:
            post[SOCIAL] = 1
    add_row(row, post, 0.0 if is_first else 1.0)


@kernel
def add_row(row: Rows, other: Rows, keep: float) -> None:
    for column in range(len(row)):
        row[column] = keep * row[column] + other[column]
    row[SQUARE] = _dot(row, row)


@kernel
def _dot(row: Rows, other: Rows) -> float:
    total = np.float32(0)
    for column in range(len(row) - EXTRA_COLUMNS):
        total += row[column] * other[column]
    return float(total)


@helper
def _true_length(row: Rows) -> float:
    """Estimate the length of a sum without what is each post's own, which no other can match."""
    posts = float(row[EMBEDDED])
    pairs, agreement = posts * (posts - 1), row[SQUARE] - posts
    cosine = (agreement + _USUAL_PAIRS * _USUAL_COSINE) / (pairs + _USUAL_PAIRS)
    return float(posts * np.sqrt(max(_LEAST_COSINE, cosine)))


@helper
def _evidence(cosine: float, floor: float) -> float:
    return float(np.log((cosine + floor) / (_EVEN_WORDS + floor)))


@helper
def _distance(at: float, other_at: float) -> float:
    return float(np.log1p(((at - other_at) / _NEWS_SECONDS) ** 2))
