"""Weighs the words of each feed's text by TF-IDF, without ever holding all of the text.

The result is that of scikit-learn's ``TfidfVectorizer(max_features=TERMS, min_df=2,
sublinear_tf=True)``, fitted on the base feeds. Memory follows the number of different words.
"""

from collections.abc import Callable, Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

TERMS = 500
_WORD = r"[\p{L}\p{N}_]{2,}"

# Each call goes through the same texts again: frames of ``text`` and the number of its ``feed``.
Texts = Callable[[], Iterable[pl.DataFrame]]


def word_weights(texts: Texts, is_base: pl.Series) -> pl.Series:
    """Return a row of weights for each feed, all null if no word occurs in two base feeds."""
    from sklearn.feature_extraction.text import TfidfTransformer

    terms = _terms(rows.filter(is_base.gather(rows["feed"])) for rows in texts())
    if terms.is_empty():
        return pl.repeat(None, len(is_base), dtype=pl.List(pl.Float32), eager=True).alias("words")
    counts = _counts(texts(), terms, len(is_base))
    weighing = TfidfTransformer(sublinear_tf=True).fit(counts[is_base.to_numpy()])
    weights = weighing.transform(counts).toarray()
    return pl.Series("words", weights).cast(pl.List(pl.Float32))


def _words(rows: pl.DataFrame) -> pl.DataFrame:
    words = pl.col("text").str.to_lowercase().str.extract_all(_WORD)
    return rows.select("feed", word=words).explode("word").drop_nulls()


def _terms(pieces: Iterable[pl.DataFrame]) -> pl.Series:
    """Choose the most frequent of the words that two feeds use, in alphabetical order."""
    count, first, last = pl.col("count"), pl.col("first"), pl.col("last")

    def merged(tallies: list[pl.DataFrame]) -> pl.DataFrame:
        return pl.concat(tallies).group_by("word").agg(count.sum(), first.min(), last.max())

    tallies = []
    for rows in pieces:
        feed = pl.col("feed")
        tally = _words(rows).group_by("word")
        tallies.append(tally.agg(count=pl.len().cast(pl.Int64), first=feed.min(), last=feed.max()))
        if sum(map(len, tallies[1:])) >= len(tallies[0]):
            tallies = [_compact(merged(tallies))]
    if not tallies:
        return pl.Series("word", [], pl.String)
    shared = merged(tallies).filter(first != last).sort("word")
    # The same sort of the same numbers as scikit-learn's, so that ties fall the same way.
    most = (-shared["count"].to_numpy().astype(np.float32)).argsort()[:TERMS]
    return shared["word"].gather(np.sort(most))


def _compact(tally: pl.DataFrame) -> pl.DataFrame:
    """Copy the words, each of which would keep the whole piece that it came from in memory."""
    return tally.with_columns(pl.col("word") + "")


def _counts(
    pieces: Iterable[pl.DataFrame], terms: pl.Series, feed_count: int
) -> NDArray[np.float32]:
    counts = np.zeros((feed_count, len(terms)), np.float32)
    numbered = terms.to_frame().with_row_index("term")
    for rows in pieces:
        found = _words(rows).join(numbered, "word").group_by("feed", "term").len()
        counts[found["feed"].to_numpy(), found["term"].to_numpy()] += found["len"].to_numpy()
    return counts
