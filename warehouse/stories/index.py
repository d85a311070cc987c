"""The search index: a tantivy folder in the workspace, which follows the warehouse.

It has a document for each post, with the post's story. It is only a cache, so a machine that
lacks it, or whose copy is behind, catches up by itself.
"""

import json
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa
import tantivy
from filelock import FileLock, Timeout

from nextpoll.stories.queries import searchable
from nextpoll.stories.tokens import HASHTAG, LINK_PATTERN, tokens
from warehouse.artifacts import Artifacts
from warehouse.database import Connection
from warehouse.stories.cycle_collector import collector_paused
from warehouse.stories.groupings import (
    GROUPED_POSTS,
    POST_TEXT,
    Grouping,
    index_folder,
    last_move,
    require_grouping,
)
from warehouse.stories.reading import MAX_CHARACTERS
from warehouse.tables.posts import posts
from warehouse.tables.stories import story_posts
from warehouse.workspace import Workspace

_FORMAT = 2
_PROGRESS = "progress.json"
_POSTS_PER_COMMIT = 100_000
_POSTS_PER_READ = 10_000
_WRITER_BYTES = 48_000_000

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
    .add_integer_field("position", indexed=True, fast=True)
    .add_integer_field("story", indexed=True, fast=True)
    .add_integer_field("feed", indexed=True)
    .add_integer_field("at", fast=True)
    .build()
)

_post = story_posts.c
_ROW = {
    **dict.fromkeys(("position", "story", "feed", "at"), pl.Int64),
    **dict.fromkeys(("text", "url", "reference", "links"), pl.String),
}


def current_index(
    workspace: Workspace,
    dataset: str,
    *,
    wait: bool = True,
    say: Callable[[str], None] = lambda _: None,
) -> tantivy.Index:
    """Bring the index up to date, and open it. Without ``wait``, a busy one is taken as it is."""
    with workspace.database.read() as connection:
        grouping = require_grouping(connection, dataset)
        wanted = grouping.position, last_move(connection, grouping.key)
    folder = index_folder(workspace, dataset) / f"{_FORMAT}-{grouping.index_token}"
    if _progress(folder) != wanted:
        may_be_stale = not wait and _progress(folder) is not None
        try:
            with FileLock(f"{folder.parent}+lock", timeout=0 if may_be_stale else -1):
                is_current = _catch_up(workspace, grouping, wanted[1], folder, say)
            if not is_current:
                return current_index(workspace, dataset, wait=wait, say=say)
        except Timeout:
            pass
    return tantivy.Index.open(str(folder))


def _progress(folder: Path) -> tuple[int, int] | None:
    """Return the last post that is indexed, and the last move that it has followed.

    An index that is missing or damaged has no progress, and so is built again.
    """
    try:
        indexed, followed = json.loads((folder / _PROGRESS).read_bytes())
        tantivy.Index.open(str(folder))
    except (FileNotFoundError, ValueError):
        return None
    return indexed, followed


def _catch_up(
    workspace: Workspace, wanted: Grouping, move: int, folder: Path, say: Callable[[str], None]
) -> bool:
    """Index what is missing, and return False if the stories were discarded meanwhile."""
    while True:
        with workspace.database.read() as connection:
            grouping = require_grouping(connection, wanted.dataset)
            if grouping.index_token != wanted.index_token:
                return False
            progress = _progress(folder)
            if progress is None:
                shutil.rmtree(folder.parent, ignore_errors=True)  # With any outdated index.
                folder.mkdir(parents=True)
            elif progress[0] >= wanted.position and progress[1] >= move:
                return True
            indexed = _index_more(connection, grouping, folder, *progress or (0, 0))
            followed = last_move(connection, grouping.key)
        progress_file = json.dumps([indexed, followed]).encode()
        Artifacts(str(folder)).write_bytes(_PROGRESS, progress_file)
        say(f"Indexed {indexed:,} of {grouping.position:,} posts.")


@collector_paused()
def _index_more(
    connection: Connection, grouping: Grouping, folder: Path, indexed: int, followed: int
) -> int:
    index = tantivy.Index(SCHEMA, str(folder))
    index.register_tokenizer("words", ANALYZER)
    writer = index.writer(_WRITER_BYTES, num_threads=1)
    end = min(grouping.position, indexed + _POSTS_PER_COMMIT)
    query = (
        sa.select(_post.position, _post.story_id, _post.feed_key, _post.at)
        .add_columns(sa.func.substr(POST_TEXT, 1, MAX_CHARACTERS), posts.c.url)
        .add_columns(sa.func.coalesce(posts.c.repost_of, posts.c.reply_to), posts.c.links)
        .select_from(GROUPED_POSTS)
        .where(_post.grouping_key == grouping.key)
    )
    # A run that was killed after its commit has left documents that are about to be added again.
    again = tantivy.Query.range_query(
        SCHEMA, "position", tantivy.FieldType.Integer, indexed + 1, grouping.position + 1
    )
    writer.delete_documents_by_query(again)
    moved = query.where(_post.moved > followed, _post.position + 0 <= indexed)
    new = query.where(_post.position.between(indexed + 1, end))
    for chosen in (moved, new):
        result = connection.execute(chosen, execution_options={"yield_per": _POSTS_PER_READ})
        for rows in result.partitions():
            if chosen is moved:
                positions = [row.position for row in rows]
                writer.delete_documents_by_query(
                    tantivy.Query.term_set_query(SCHEMA, "position", positions)
                )
            for document in _documents(rows):
                writer.add_json(document)
    writer.commit()
    writer.wait_merging_threads()
    return end


def _documents(rows: Sequence[Any]) -> list[str]:
    frame = pl.DataFrame(dict(zip(_ROW, zip(*rows, strict=True), strict=True)), _ROW)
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
        frame.with_row_index("post")
        .join(found, "post", how="left", maintain_order="left")
        .select(
            *list(_ROW)[:4],
            text=searchable(_joined(prose, pl.col("tag_words").list.join(" "))),
            marks=_joined(pl.col("marks").list.join(" "), "=" + pl.col("reference")),
        )
    )
    return lines.write_ndjson().split("\n")[:-1]


def _joined(*parts: pl.Expr) -> pl.Expr:
    return pl.concat_str(parts, separator=" ", ignore_nulls=True)
