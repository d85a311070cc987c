"""Reads the files of ``nextpoll replay``, which go past the warehouse."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path

import polars as pl

from nextpoll.errors import NextpollError
from nextpoll.study.misdated import without_strays
from warehouse.imports.options import ImportOptions
from warehouse.imports.staging import staged
from warehouse.reading import read_table
from warehouse.study.snapshots import in_snapshot_order


def read_post_times(
    path: Path, reading: ImportOptions | Mapping[str, str], warn: Callable[[str], None]
) -> pl.DataFrame:
    """Read ``feed_id``, ``published_at`` and ``visible_at``, as a study of the file would."""
    columns = ("feed_id", "post_id", "published_at", "first_seen_at", "visible_at")
    with staged(path, ImportOptions(**dict(reading)), warn) as file:
        posts = pl.concat(rows.select(columns) for rows in file.posts())
    posts = in_snapshot_order(posts, int(time.time()))
    posts = without_strays(posts, lambda message: warn(f"{path.name}: {message}"))
    if moved := posts["time"].ne_missing(posts["published_at"]).sum():
        warn(f"{path.name}: Undated or future-dated posts count from when first seen: {moved:,}.")
    return posts.select("feed_id", "visible_at", published_at="time")


def read_weights(path: Path) -> dict[str, float]:
    columns = {"feed_id": ["feed"], "weight": ["importance"]}
    weights = {}
    table = read_table(path, columns, columns, headerless=True)
    for row, feed_id, text in table.fill_null("").iter_rows():
        try:
            weights[feed_id] = float(text)
        except ValueError:
            raise NextpollError(
                f"{path}, row {row}: the weight {text!r} is not a number. Write it like 2.5."
            ) from None
    return weights
