"""A dataset's posts as JSON Lines, in the order of their arrival, for other programs."""

from collections.abc import Iterator

import polars as pl

from nextpoll.errors import NextpollError
from nextpoll.times import iso
from warehouse.database import Connection, Database
from warehouse.datasets import dataset_names, dataset_revision
from warehouse.posts import posts_after

POSTS_AT_A_TIME = 5000

# JSON allows these in strings, but some readers take them for the end of a line.
_ESCAPES = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def lines_after(connection: Connection, dataset: str, cursor: int, limit: int) -> tuple[str, int]:
    """Return the next posts, each with the ``cursor`` to go on from, and the last cursor."""
    if dataset not in dataset_names(connection):
        raise NextpollError(f"There is no dataset {dataset}. Add feeds with 'nextpoll add'.")
    posts = posts_after(connection, dataset, cursor, limit)
    times = pl.col("published_at", "first_seen_at", "withdrawn_at").map_elements(iso, pl.String)
    shown = posts.with_columns(times, pl.col("key").cast(pl.String)).rename({"key": "cursor"})
    return shown.write_ndjson().translate(_ESCAPES), posts["key"][-1] if len(posts) else cursor


def follow(database: Database, dataset: str, cursor: int) -> Iterator[str]:
    """Yield the posts after the cursor for ever, and an empty text whenever there are no more."""
    exhausted_at = None
    while True:
        lines = ""
        with database.read() as connection:
            # Looking means passing over the later posts of all other datasets, so a dataset
            # that has not changed is not looked at.
            if (revision := dataset_revision(connection, dataset)) != exhausted_at:
                lines, cursor = lines_after(connection, dataset, cursor, POSTS_AT_A_TIME)
                exhausted_at = None if lines else revision
        yield lines
