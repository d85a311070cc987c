"""A dataset's posts as JSON Lines, in the order of their arrival, for other programs."""

import re
from collections.abc import Iterator

import polars as pl

from nextpoll.errors import NextpollError
from nextpoll.times import iso
from warehouse.database import Connection, Database
from warehouse.datasets import dataset_revision, require_dataset
from warehouse.feeds.changes import changes_after
from warehouse.json_lines import json_lines
from warehouse.posts import posts_after

POSTS_AT_A_TIME = 5000

# The key of the last post that was read and, after a dash, that of the last change.
_CURSOR = re.compile(r"(\d{1,19})(?:-(\d{1,19}))?", re.ASCII)


def lines_after(
    connection: Connection, dataset: str, cursor: int | str, limit: int, changes: bool = False
) -> tuple[str, str]:
    """Return the next posts, each with the ``cursor`` to go on from, and the last cursor.

    With ``changes``, what has happened to posts follows once the posts themselves are out.
    """
    post_key, change_key = _keys_in(str(cursor))
    require_dataset(connection, dataset)
    posts = posts_after(connection, dataset, post_key, limit)
    post_key = posts["key"][-1] if len(posts) else post_key
    if not changes:
        return _lines(posts, "{}"), str(post_key)
    lines = _lines(posts.with_columns(event=pl.lit("post")), f"{{}}-{change_key}")
    changed = changes_after(connection, dataset, change_key, limit - len(posts))
    change_key = changed["key"][-1] if len(changed) else change_key
    return lines + _lines(changed, f"{post_key}-{{}}"), f"{post_key}-{change_key}"


def follow(
    database: Database, dataset: str, cursor: int | str, changes: bool = False
) -> Iterator[str]:
    """Yield the posts after the cursor for ever, and an empty text whenever there are no more."""
    exhausted_at = None
    while True:
        lines = ""
        with database.read() as connection:
            # Looking means passing over the later posts of all other datasets, so a dataset
            # that has not changed is not looked at.
            if (revision := dataset_revision(connection, dataset)) != exhausted_at:
                lines, cursor = lines_after(connection, dataset, cursor, POSTS_AT_A_TIME, changes)
                exhausted_at = None if lines else revision
        yield lines


def _keys_in(cursor: str) -> tuple[int, int]:
    written = _CURSOR.fullmatch(cursor.strip())
    keys = (int(written[1]), int(written[2] or 0)) if written else None
    if not keys or max(keys) >= 2**63:
        raise NextpollError(
            f"{cursor[:50]!r} is not a cursor. Use that of the last line that you have read."
        )
    return keys


def _lines(rows: pl.DataFrame, cursor_pattern: str) -> str:
    times = pl.col("^.*_at$").map_elements(iso, pl.String)
    shown = rows.with_columns(times, key=pl.format(cursor_pattern, "key")).rename({"key": "cursor"})
    return json_lines(shown)
