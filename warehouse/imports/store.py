"""Stores files of posts: all of them or nothing, and each post once."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import sqlalchemy as sa

from nextpoll.errors import NextpollError
from nextpoll.names import DEFAULT_NAME
from nextpoll.posts import FeedState
from warehouse.bulk import insert_frame, select_frame
from warehouse.database import Connection, Database
from warehouse.datasets import (
    SAMPLE_PLATFORM,
    dataset_names,
    drop_sample,
    lock_dataset,
    mark_changed,
)
from warehouse.imports.options import ImportOptions
from warehouse.imports.staging import StagedFile, staged
from warehouse.reading.sources import Warn, ignore
from warehouse.tables.imports import skipped_rows
from warehouse.tables.posts import feeds, posts

UNKNOWN_PLATFORM = "file"


@dataclass
class ImportCounts:
    new_posts: int = 0
    known_posts: int = 0
    skipped_rows: int = 0
    new_feeds: int = 0


def import_files(
    database: Database,
    dataset: str,
    files: Mapping[Path, ImportOptions],
    now: int,
    warn: Warn = ignore,
    say: Warn = ignore,
    platform: str = UNKNOWN_PLATFORM,
) -> ImportCounts:
    """``platform`` is that of new feeds whose file names none."""
    counts = ImportCounts()
    if not files:
        return counts
    with ExitStack() as stack:
        # Everything is read first, so that other writers wait only for the inserts.
        checked = []
        for path, options in files.items():
            say(f"Reading {path.name}")
            checked.append(stack.enter_context(staged(path, options, warn, say)))
        with database.write() as connection:
            lock_dataset(connection, dataset)
            if platform == SAMPLE_PLATFORM:
                _check_room_for_sample(connection, dataset)
            elif drop_sample(connection, dataset):
                say(f"Your posts replace the built-in sample in {dataset!r}.")
            for file in checked:
                say(f"Storing {file.path.name}")
                _store_posts(connection, dataset, file, platform, now, counts)
                counts.skipped_rows += _store_skipped(connection, dataset, file)
            if counts.new_posts:
                mark_changed(connection, dataset)
    return counts


def wants_sample(connection: Connection, dataset: str) -> bool:
    """Only a newcomer's empty dataset does; an unknown name elsewhere is a typing mistake."""
    has_feeds = connection.scalar(sa.select(sa.exists().where(feeds.c.dataset == dataset)))
    return not has_feeds and (dataset == DEFAULT_NAME or not dataset_names(connection))


def _check_room_for_sample(connection: Connection, dataset: str) -> None:
    own = sa.exists().where(feeds.c.dataset == dataset, feeds.c.platform != SAMPLE_PLATFORM)
    if connection.scalar(sa.select(own)):
        raise NextpollError(f"{dataset!r} has feeds of yours. Give the sample a --name of its own.")


def _store_posts(
    connection: Connection,
    dataset: str,
    file: StagedFile,
    platform: str,
    now: int,
    counts: ImportCounts,
) -> None:
    known = sa.select(feeds.c.feed_id, feeds.c.key.label("feed_key"))
    known = known.where(feeds.c.dataset == dataset)
    keys = select_frame(connection, known)
    for batch in file.posts():
        named = batch.select("feed_id", "platform").unique("feed_id", keep="first")
        fresh = named.join(keys, "feed_id", "anti").with_columns(
            # No file may pass its feeds off as the sample's, which get deleted.
            pl.col("platform")
            .str.to_lowercase()
            .replace(SAMPLE_PLATFORM, None)
            .fill_null(platform),
            dataset=pl.lit(dataset),
            state=pl.lit(FeedState.IMPORTED.value),
            added_at=now,
        )
        if fresh.height:
            counts.new_feeds += insert_frame(connection, feeds, fresh.sort("feed_id"))
            keys = select_frame(connection, known)
        rows = batch.join(keys, "feed_id", maintain_order="left").drop("feed_id", "platform")
        rows = rows.with_columns(pl.col("first_seen_at").fill_null(now))
        inserted = insert_frame(connection, posts, rows)
        counts.new_posts += inserted
        counts.known_posts += batch.height - inserted


def _store_skipped(connection: Connection, dataset: str, file: StagedFile) -> int:
    name = os.fsencode(file.path).decode(errors="replace")
    earlier = (skipped_rows.c.dataset == dataset) & (skipped_rows.c.file == name)
    connection.execute(skipped_rows.delete().where(earlier))
    origin = {"dataset": pl.lit(dataset), "file": pl.lit(name)}
    return sum(
        insert_frame(connection, skipped_rows, rows.with_columns(**origin))
        for rows in file.skipped()
    )
