"""Finds where a story began, and which of its posts says best what it is about.

A post is typical by how much of its wording the story's other posts share. The origin is the
earliest that is typical enough. A small story gives its first posts the benefit of the doubt. A
large and mixed one has gathered many strays, so its origin has to be as typical as its usual post.
The constants were fitted to every second event of CrisisLexT26.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from nextpoll.stories.terms import ROLE_BITS, post_terms
from nextpoll.stories.tokens import HASHTAG, LINK_PATTERN

# How many of a story's posts stand for it, and how many of its first ones may be the origin.
SAMPLE_POSTS, EARLY_POSTS = 64, 48
CHARACTERS = 500

# A stray often has one term of the story, such as its place, so the commonest counts for less.
_PEAK_DISCOUNT = 0.7
# Added to a post's number of terms, so that two apt words do not outdo a whole sentence.
_EXTRA_TERMS = 8
# The bar, as a share of the story's median. It rises with each tenfold size above a small story's,
# but only as far as the story's posts differ.
_LEAST_BAR, _MOST_BAR = 0.55, 1.1
_SMALL_POSTS, _BAR_PER_TENFOLD, _BAR_PER_DEVIATION = 100, 0.7, 2.0


class Member(NamedTuple):
    """One of a story's first posts, or one of an even sample of all its posts, or both."""

    story: int
    position: int
    at: int
    text: str
    is_sampled: bool


class Landmarks(NamedTuple):
    """The positions of a story's origin, with its time, and of its most typical post."""

    origin: int
    started_at: int
    headline: int


def landmarks(members: Sequence[Member], sizes: Mapping[int, int]) -> dict[int, Landmarks]:
    """Find those of many stories at once, as reading texts has a set-up cost."""
    if not members:
        return {}
    posts = pl.DataFrame(dict(zip(Member._fields, zip(*members, strict=True), strict=True)))
    posts = posts.with_row_index("post").join(_typicality(posts), "post", how="left")
    typical = pl.col("typical").fill_null(0).round(9)
    is_about_it = typical >= pl.col("bar")
    posts = posts.with_columns(size=pl.col("story").replace_strict(sizes, return_dtype=pl.Int64))
    sample = posts.filter("is_sampled").group_by("story")
    found = (
        posts.join(sample.agg(bar=_bar(typical, pl.col("size").first())), "story")
        .sort("at", "position")
        .group_by("story")
        .agg(
            origin=pl.col("position").filter(is_about_it).first(),
            started_at=pl.col("at").filter(is_about_it).first(),
            headline=pl.col("position").get((typical + (pl.col("text") != "")).arg_max()),
        )
    )
    return {story: Landmarks(*rest) for story, *rest in found.iter_rows()}


def _bar(typical: pl.Expr, size: pl.Expr) -> pl.Expr:
    """Say how typical an origin has to be. At least one post of the sample passes."""
    usual = typical.median()
    share = _LEAST_BAR + _BAR_PER_TENFOLD * (size / _SMALL_POSTS).log10()
    return pl.min_horizontal(
        usual * share.clip(_LEAST_BAR, _MOST_BAR),
        usual * _LEAST_BAR + _BAR_PER_DEVIATION * typical.std(ddof=0),
        typical.max(),
    )


def _typicality(posts: pl.DataFrame) -> pl.DataFrame:
    nothing = [None] * len(posts)
    texts = posts["text"].str.replace_all(LINK_PATTERN, " ")  # They are slow to read, and unused.
    offsets, values = post_terms(texts.to_list(), nothing, nothing, nothing)
    post = np.repeat(np.arange(len(posts), dtype=np.uint32), np.diff(offsets))
    uses = pl.DataFrame({"post": post, "term": values >> ROLE_BITS})
    uses = uses.filter(pl.Series((values & (1 << ROLE_BITS) - 1) <= HASHTAG)).unique()
    sampled = pl.col("is_sampled").cast(pl.Int64)
    others = pl.col("others").sqrt()  # Many of the story's terms say more than its few commonest.
    return (
        uses.with_columns(posts["story", "is_sampled"][uses["post"]])
        .with_columns(others=(sampled.sum().over("story", "term") - sampled))
        .group_by("post")
        .agg(
            typical=(others.sum() - _PEAK_DISCOUNT * others.max())
            / (pl.len() + _EXTRA_TERMS).sqrt()
        )
    )
