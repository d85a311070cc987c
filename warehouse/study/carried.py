"""Carries a dataset's split through a pseudonymised export, in the column ``draw``."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from nextpoll.errors import NextpollError
from nextpoll.study.draws import ORDERS, Draws
from warehouse.exporter import PSEUDONYM, pseudonyms
from warehouse.reading import read_batches
from warehouse.reading.columns import Columns
from warehouse.study.shelf import Shelf
from warehouse.tables.posts import feeds

_FILE = "draws.json"
# The seed, and then the feed's place in each order.
_DRAW = rf"^\d{{1,10}}(:\d{{1,9}}){{{len(ORDERS)}}}$"


def with_draws(shelf: Shelf, posts: Iterable[pl.DataFrame], key: bytes) -> Iterator[pl.DataFrame]:
    """Add the column to pseudonymised posts, for the seed of the live study."""
    live, feed_ids = shelf.live(), _feed_ids(shelf)
    seed = live.settings["seed"] if live else 0
    places = Draws.of(seed, read_draws(shelf), feed_ids).carried(feed_ids)["places"]
    names = pseudonyms(pl.Series(feed_ids, dtype=pl.String), key)
    draws = [":".join(map(str, [seed, *places[feed_id]])) for feed_id in feed_ids]
    table = pl.DataFrame({"feed_id": names, "draw": pl.Series(draws, dtype=pl.String)})
    return (rows.join(table, "feed_id", "left", maintain_order="left") for rows in posts)


def take_up_draws(shelf: Shelf, paths: Iterable[Path]) -> None:
    """Store the draws of those imported files that are pseudonymised exports."""
    if not any(re.fullmatch(PSEUDONYM, feed_id) for feed_id in _feed_ids(shelf)):
        return
    names = ["feed_id", "draw"]
    for path in paths:
        draws: dict[str, str] = {}
        with suppress(NextpollError):  # Any other file lacks the column.
            for rows in read_batches(path, Columns({name: [name] for name in names}, names)):
                valid = rows.select(names).drop_nulls().filter(pl.col("draw").str.contains(_DRAW))
                draws.update(valid.unique("feed_id").iter_rows())
        numbers = {feed: list(map(int, draw.split(":"))) for feed, draw in sorted(draws.items())}
        if len(seeds := {each[0] for each in numbers.values()}) == 1:
            places = {feed_id: each[1:] for feed_id, each in numbers.items()}
            write_draws(shelf, {"seed": seeds.pop(), "places": places})


def read_draws(shelf: Shelf) -> dict[str, Any] | None:
    if not shelf.files.exists(_FILE):
        return None
    with shelf.files.parsing(_FILE):
        return dict(json.loads(shelf.files.read_bytes(_FILE)))


def write_draws(shelf: Shelf, draws: dict[str, Any]) -> None:
    shelf.files.write_bytes(_FILE, json.dumps(draws).encode())


def _feed_ids(shelf: Shelf) -> list[str]:
    with shelf.workspace.database.read() as connection:
        return list(connection.scalars(sa.select(feeds.c.feed_id).filter_by(dataset=shelf.dataset)))
