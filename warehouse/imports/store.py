"""Stores files of posts: all of them or nothing, and each post once."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import sqlalchemy as sa

from nextpoll.errors import NextpollError
from nextpoll.ids import id_digest
from nextpoll.names import DEFAULT_NAME, checked_name
from nextpoll.posts import FeedState
from warehouse.bulk import among, insert_frame, select_frame
from warehouse.database import Connection, Database
from warehouse.datasets import (
    HIDDEN_DATASET,
    SAMPLE_PLATFORM,
    dataset_names,
    drop_sample,
    lock_dataset,
    mark_changed,
)
from warehouse.errors import UnstorableError
from warehouse.imports.hidden import ROWS_AT_A_TIME, HiddenImport, hidden_import
from warehouse.imports.options import ImportOptions
from warehouse.imports.staging import StagedFile, staged
from warehouse.posts import forget_post_counts
from warehouse.reading.sources import Warn, ignore
from warehouse.tables.imports import imported_files, skipped_rows
from warehouse.tables.posts import feeds, posts, tombstones

UNKNOWN_PLATFORM = "file"
_POSTS_BETWEEN_MESSAGES = 1_000_000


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
    """Store the files' posts together. ``platform`` is that of new feeds whose file names none."""
    if not files:
        return ImportCounts()
    checked_name(dataset)
    with ExitStack() as stack:
        checked = []
        for path, options in files.items():
            say(f"Reading {path.name}")
            checked.append(stack.enter_context(staged(path, options, warn, say)))
        try:
            with hidden_import(database, dataset, say) as hidden:
                storing = _Storing(hidden, dataset, platform, now, say, ImportCounts())
                for file in checked:
                    say(f"Storing {file.path.name}")
                    storing.store(file)
                storing.finish()
        except UnstorableError as error:
            raise NextpollError(
                f"Nothing was imported, since the warehouse refused a row: {error.cause}. "
                f"If a feed of {dataset!r} was deleted meanwhile, repeat the import."
            ) from None
    return storing.counts


def wants_sample(connection: Connection, dataset: str) -> bool:
    """Tell whether this is a newcomer's empty dataset. Elsewhere, an unknown name is a mistake."""
    has_feeds = connection.scalar(sa.select(sa.exists().where(feeds.c.dataset == dataset)))
    return not has_feeds and (dataset == DEFAULT_NAME or not dataset_names(connection))


@dataclass(frozen=True)
class _Storing:
    """The writing of checked files into a hidden import."""

    hidden: HiddenImport
    dataset: str
    platform: str
    now: int
    say: Warn
    counts: ImportCounts

    def store(self, file: StagedFile) -> None:
        keys = self._store_feeds(file.feeds)
        done = 0
        for batch in file.posts():
            rows = batch.join(keys, "feed_id", maintain_order="left").drop("feed_id", "platform")
            rows = rows.with_columns(
                pl.col("first_seen_at").fill_null(self.now),
                key=pl.int_range(pl.len()) + self.hidden.take_keys(rows.height),
            )
            inserted = self._insert(posts, self._without_deleted(rows))
            self.counts.new_posts += inserted
            self.counts.known_posts += batch.height - inserted
            done += batch.height
            if done % _POSTS_BETWEEN_MESSAGES < batch.height:
                self.say(f"Stored {done:,} of {file.row_count:,} rows of {file.path.name}")
        self._store_skipped(file)

    def finish(self) -> None:
        connection = self.hidden.turn()
        lock_dataset(connection, self.dataset)
        replaced = False
        if self.platform == SAMPLE_PLATFORM:
            _check_room_for_sample(connection, self.dataset)
        else:
            replaced = drop_sample(connection, self.dataset)
        if self.counts.new_posts:
            mark_changed(connection, self.dataset)
            forget_post_counts(connection, self.dataset)
        self.hidden.reveal(connection)
        if replaced:
            self.say(f"Your posts replace the built-in sample in {self.dataset!r}.")

    def _store_feeds(self, named: pl.DataFrame) -> pl.DataFrame:
        """Add the feeds that the dataset lacks, and return ``feed_id, feed_key`` of them all."""
        # No file may pass its feeds off as the sample's, which get deleted.
        platform = pl.col("platform").str.to_lowercase().replace(SAMPLE_PLATFORM, None)
        rows = named.sort("feed_id").with_columns(
            platform.fill_null(self.platform),
            dataset=pl.lit(HIDDEN_DATASET),
            state=pl.lit(FeedState.IMPORTED.value),
            added_at=self.now,
        )
        keys = []
        for some in rows.iter_slices(ROWS_AT_A_TIME):
            # Both in one turn, since 'add' may bring one of these feeds between two turns.
            connection = self.hidden.turn()
            fresh = some.join(self._feed_keys(connection, some), "feed_id", "anti")
            self.counts.new_feeds += insert_frame(connection, feeds, fresh.sort("feed_id"))
            keys.append(self._feed_keys(connection, some))
        return pl.concat(keys)

    def _feed_keys(self, connection: Connection, named: pl.DataFrame) -> pl.DataFrame:
        query = sa.select(feeds.c.feed_id, feeds.c.key.label("feed_key")).where(
            feeds.c.dataset.in_([self.dataset, HIDDEN_DATASET]),
            among(connection, feeds.c.feed_id, named["feed_id"].to_list()),
        )
        if self.platform != SAMPLE_PLATFORM:
            query = query.where(feeds.c.platform != SAMPLE_PLATFORM)
        return select_frame(connection, query)

    def _without_deleted(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Leave out the posts that the user has deleted. They count as known."""
        marks = sa.select(tombstones).join(feeds).where(feeds.c.dataset == self.dataset)
        deleted = select_frame(self.hidden.turn(), marks)
        suspects = rows.select("key", "feed_key", "post_id").join(deleted, "feed_key", "semi")
        marked = suspects.with_columns(mark=pl.col("post_id").map_elements(id_digest, pl.String))
        gone = marked.join(deleted, ["feed_key", "mark"], "semi")
        return rows.filter(~pl.col("key").is_in(gone["key"].implode()))

    def _store_skipped(self, file: StagedFile) -> None:
        name = os.fsencode(file.path).decode(errors="replace")
        record = {"dataset": HIDDEN_DATASET, "file": name, "row_count": file.row_count}
        connection = self.hidden.turn()
        connection.execute(imported_files.insert().values(record))
        key = connection.scalar(sa.select(sa.func.max(imported_files.c.key)))
        for rows in file.skipped():
            self.counts.skipped_rows += self._insert(skipped_rows, rows.with_columns(file_key=key))

    def _insert(self, table: sa.Table, rows: pl.DataFrame) -> int:
        slices = rows.iter_slices(ROWS_AT_A_TIME)
        return sum(insert_frame(self.hidden.turn(), table, some) for some in slices)


def _check_room_for_sample(connection: Connection, dataset: str) -> None:
    own = sa.exists().where(feeds.c.dataset == dataset, feeds.c.platform != SAMPLE_PLATFORM)
    if connection.scalar(sa.select(own)):
        raise NextpollError(f"{dataset!r} has feeds of yours. Give the sample a --name of its own.")
