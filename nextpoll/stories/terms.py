"""What the grouper sees of a post: hashes with a role in their lowest bits, and no vocabulary."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from xxhash import xxh3_64_intdigest

from nextpoll.arrays import Ints
from nextpoll.stories.tokens import (
    CAPITAL,
    NUMBER,
    OWN_ID,
    REFERENCE,
    TAG_WORD,
    pieces,
    readings,
)

ROLE_BITS = 4
# An article says what it is about at its start, and this bounds the work for a post.
_MAX_CHARACTERS = 2000
_STEM_LETTERS = 6
_COMPOUND_LETTERS = 11

_role, _token = pl.col("role"), pl.col("token")
_is_word = (_role <= TAG_WORD) & (_role != NUMBER)


class PostTerms(NamedTuple):
    """The terms of many posts, repeats included. Post ``i``'s start at ``offsets[i]``."""

    offsets: Ints
    values: Ints


def stem(word: pl.Expr) -> pl.Expr:
    """Return a word's start, which is crude, but needs no language and joins cognates."""
    umlauts = word.str.replace_many({"ae": "a", "oe": "o", "ue": "u"})
    start = umlauts.str.head(_STEM_LETTERS + 3)
    bare = start.str.strip_suffix("s").str.replace(r"(?:ing|ed|en|e)$", "")
    return pl.when(bare.str.len_chars() >= 4).then(bare).otherwise(start).str.head(_STEM_LETTERS)


def post_terms(
    texts: Sequence[str],
    urls: Sequence[str | None],
    references: Sequence[str | None],
    own_ids: Sequence[str | None],
) -> PostTerms:
    links = pl.DataFrame({"written": urls}, {"written": pl.String}).with_row_index("post")
    found = pl.concat(
        [
            links.filter(pl.col("written").str.contains("^(?i:https?://)")),
            pieces(pl.Series(texts, dtype=pl.String).str.head(_MAX_CHARACTERS)),
        ]
    )
    read = readings(found["written"])
    # The head of a German compound, or of a hashtag, is at its end.
    heads = read.filter(
        _role.is_in([CAPITAL, TAG_WORD]), _token.str.len_chars() >= _COMPOUND_LETTERS
    ).with_columns(_token.str.tail(_STEM_LETTERS))
    stems = pl.concat([read, heads]).with_columns(
        token=pl.when(_is_word).then(stem(_token)).otherwise(_token)
    )
    in_text = found.join(_hashed(stems), "written", maintain_order="left_right")
    parts = [_ids(references, REFERENCE), _ids(own_ids, OWN_ID), in_text.select("post", "term")]
    terms = pl.concat(parts).sort("post", maintain_order=True)
    offsets = np.searchsorted(terms["post"].to_numpy(), np.arange(len(texts) + 1))
    return PostTerms(offsets, terms["term"].to_numpy().copy())


def _ids(ids: Sequence[str | None], role: int) -> pl.DataFrame:
    frame = pl.DataFrame({"token": ids}, {"token": pl.String}).with_row_index("post").drop_nulls()
    return _hashed(frame.with_columns(token="=" + _token, role=role))


def _hashed(frame: pl.DataFrame) -> pl.DataFrame:
    # Not Polars' own hash, which may change between releases while checkpoints outlive them.
    encoded = frame["token"].cast(pl.Binary).to_list()
    hashes = np.fromiter(map(xxh3_64_intdigest, encoded), np.uint64, len(encoded))
    terms = (hashes >> (ROLE_BITS + 1)).astype(np.int64) << ROLE_BITS | frame["role"].to_numpy()
    return frame.drop("role", "token").with_columns(term=pl.Series(terms))
