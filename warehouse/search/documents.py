"""What the search index holds of a post."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa
import tantivy
import xxhash

from nextpoll.stories.queries import searchable
from nextpoll.stories.tokens import HASHTAG, LINK_PATTERN, tokens
from warehouse.post_queries import MAX_CHARACTERS, POST_TEXT, POST_TIME
from warehouse.tables.posts import posts

ANALYZER = (
    tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
    .filter(tantivy.Filter.remove_long(120))
    .filter(tantivy.Filter.stemmer("english"))
    .build()
)
SCHEMA = (
    tantivy.SchemaBuilder()
    .add_text_field("text", tokenizer_name="words")
    .add_text_field("marks", tokenizer_name="whitespace", index_option="basic")
    .add_integer_field("key", indexed=True, fast=True)
    .add_integer_field("feed", indexed=True, fast=True)
    .add_integer_field("at", fast=True)
    # Its time and then the low bits of its key, so that a page can end between any two posts.
    .add_integer_field("order", fast=True)
    # A digest of its wording, which its copies share.
    .add_integer_field("copy", indexed=True, fast=True)
    # These two are absent until the post is grouped.
    .add_integer_field("position", fast=True)
    .add_integer_field("story", indexed=True, fast=True)
    .build()
)


# The columns of a document. Those of a grouped post are followed by its position and its story.
COLUMNS: tuple[Any, ...] = (
    posts.c.key,
    posts.c.feed_key,
    POST_TIME.label("at"),
    sa.func.coalesce(sa.func.length(posts.c.title), 0),
    sa.func.substr(POST_TEXT, 1, MAX_CHARACTERS),
    posts.c.url,
    sa.func.coalesce(posts.c.repost_of, posts.c.reply_to),
    posts.c.links,
)
_ROW = {
    **dict.fromkeys(("key", "feed", "at", "title_length"), pl.Int64),
    **dict.fromkeys(("text", "url", "reference", "links"), pl.String),
    **dict.fromkeys(("position", "story"), pl.Int64),
}
_KEYS_IN_ORDER = 2**28
# Copies of an article share its title and its start, while their teasers end at different places.
_START_OF_A_COPY = 80
# Counts by a field name their buckets by doubles, which are exact up to here.
_DIGESTS = 2**52


def new_index(folder: Path | None = None) -> tantivy.Index:
    """Open or create an index that can be written to. Without a folder, it is in memory."""
    index = tantivy.Index(SCHEMA, str(folder) if folder else None)
    index.config_reader("manual")
    index.register_tokenizer("words", ANALYZER)
    return index


def time_of(order: int) -> int:
    return order // _KEYS_IN_ORDER


def documents(rows: Sequence[Any]) -> list[str]:
    """Turn rows of ``COLUMNS`` into documents, as JSON."""
    if not rows:
        return []
    columns = dict(zip(_ROW, zip(*rows, strict=True), strict=False))
    frame = pl.DataFrame(columns, {name: _ROW[name] for name in columns})
    # The links are a JSON list, whose quotes end each of them.
    with_url = frame.select(_joined(*map(pl.col, ("url", "text", "links"))))
    token, is_mark = pl.col("token"), pl.col("role") >= HASHTAG
    found = (
        tokens(with_url.to_series(), words=False)
        .group_by("post")
        .agg(marks=token.filter(is_mark), tag_words=token.filter(~is_mark))
    )
    prose = pl.col("text").str.replace_all(LINK_PATTERN, " ")
    lines = (
        frame.with_columns(copy=_digests(frame))
        .with_row_index("post")
        .join(found, "post", how="left", maintain_order="left")
        .select(
            pl.col("^(key|feed|at|copy|position|story)$"),
            order=pl.col("at") * _KEYS_IN_ORDER + pl.col("key") % _KEYS_IN_ORDER,
            text=searchable(_joined(prose, pl.col("tag_words").list.join(" "))),
            marks=_joined(pl.col("marks").list.join(" "), "=" + pl.col("reference")),
        )
    )
    return lines.write_ndjson().split("\n")[:-1]


def _digests(frame: pl.DataFrame) -> pl.Series:
    """Digest each wording without links, case, spacing and "RT @name:". No words match nothing."""
    text, title = pl.col("text"), pl.col("title_length")
    start = pl.when(title > 0).then(text.str.head(title + _START_OF_A_COPY)).otherwise(text)
    bare = start.str.replace_all(rf"^(?:RT @\S+ )+|{LINK_PATTERN}", "").str.to_lowercase()
    digests = [
        xxhash.xxh3_64_intdigest("".join(wording.split()).encode()) % _DIGESTS
        if wording.strip()
        else -key
        for key, wording in frame.select("key", wording=bare).iter_rows()
    ]
    return pl.Series(digests, dtype=pl.Int64)


def _joined(*parts: pl.Expr) -> pl.Expr:
    return pl.concat_str(parts, separator=" ", ignore_nulls=True)
