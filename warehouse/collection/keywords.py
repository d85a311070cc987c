"""A web directory's categories, which are also the frontier of its walk, and the keywords."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl
import sqlalchemy as sa

from warehouse.artifacts import Artifacts
from warehouse.collection.tasks import State
from warehouse.database import Connection, insert_rows
from warehouse.datasets import lock_dataset
from warehouse.tables.collection import categories


class Category(NamedTuple):
    path: str
    url: str
    depth: int


def begin_walk(connection: Connection, dataset: str, start: str, rescan: bool) -> None:
    """Go on with the walk from this start, failed pages included, or replace another."""
    lock_dataset(connection, dataset)
    own = categories.c.dataset == dataset
    if rescan or directory_start(connection, dataset) != start:
        connection.execute(categories.delete().where(own))
    failed = categories.update().where(own, categories.c.state == State.FAILED.value)
    connection.execute(failed.values(state=State.WAITING.value))
    add_categories(connection, dataset, [Category("", start, 0)])


def directory_start(connection: Connection, dataset: str) -> str | None:
    query = sa.select(categories.c.url).where(categories.c.dataset == dataset)
    start: str | None = connection.scalar(query.where(categories.c.path == ""))
    return start


def add_categories(connection: Connection, dataset: str, found: Iterable[Category]) -> None:
    rows = [(dataset, *category, State.WAITING.value) for category in sorted(found)]
    insert_rows(connection, categories, ("dataset", *Category._fields, "state"), rows)


def mark_category(connection: Connection, dataset: str, path: str, state: State) -> None:
    row = categories.update().where(categories.c.dataset == dataset, categories.c.path == path)
    connection.execute(row.values(state=state.value))


def waiting_categories(
    connection: Connection, dataset: str, max_depth: int, limit: int
) -> list[Category]:
    """The shallowest first."""
    query = (
        sa.select(*(categories.c[name] for name in Category._fields))
        .where(categories.c.dataset == dataset, categories.c.state == State.WAITING.value)
        .where(categories.c.depth <= max_depth)
        .order_by(categories.c.depth, categories.c.path)
        .limit(limit)
    )
    return [Category(*row) for row in connection.execute(query)]


def count_categories(connection: Connection, dataset: str) -> dict[State, int]:
    query = sa.select(categories.c.state, sa.func.count()).where(categories.c.dataset == dataset)
    found = dict(connection.execute(query.group_by(categories.c.state)).all())
    return {state: found.get(state, 0) for state in State}


def category_paths(connection: Connection, dataset: str) -> list[str]:
    query = sa.select(categories.c.path).where(categories.c.dataset == dataset)
    return list(connection.scalars(query.where(categories.c.path != "")))


def save_keywords(
    artifacts: Artifacts, dataset: str, keywords: Sequence[str], tags: Mapping[str, Any]
) -> None:
    table = pl.DataFrame({"keyword": keywords}, schema={"keyword": pl.String})
    artifacts.write_table(_path(dataset), table, tags)


def load_keywords(artifacts: Artifacts, dataset: str) -> list[str]:
    if not artifacts.exists(_path(dataset)):
        return []
    return artifacts.read_table(_path(dataset))["keyword"].to_list()


def _path(dataset: str) -> str:
    return f"keywords/{dataset}.parquet"
