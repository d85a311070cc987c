"""The tables that users can export: one module each, named as the table, with an ``EXPORT``."""

import importlib
import pkgutil
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from nextpoll.errors import NextpollError
from warehouse.database import Connection
from warehouse.datasets import dataset_names


@dataclass(frozen=True)
class Export:
    """A table that users can export.

    ``rows`` gives an ordered SELECT, or any iterable of tuples, with ``columns`` in order. Those
    named ``*_at`` are seconds since the epoch, and the others are text unless ``types`` has them.
    ``lists`` has the Polars types of those that ``rows`` gives as JSON lists.
    ``personal`` are the text columns that lead to an author. ``names`` lists the datasets, crawls
    or whatever else ``subject`` says that ``--name`` picks.
    """

    description: str
    columns: Sequence[str]
    rows: Callable[[Connection, str], Iterable[Sequence[Any]] | Any]
    types: Mapping[str, type] = field(default_factory=dict)
    personal: Sequence[str] = ()
    subject: str = "dataset"
    names: Callable[[Connection], Collection[str]] = dataset_names
    lists: Mapping[str, Any] = field(default_factory=dict)


# Stands for the name that ``--name`` gives, in the query of ``dataset_export``.
DATASET = sa.bindparam("chosen_dataset", type_=sa.Text)


def dataset_export(
    description: str,
    query: sa.Select[Any],
    personal: Sequence[str],
    lists: Mapping[str, Any] | None = None,
) -> Export:
    """Export an ordered query about ``DATASET``, under its own columns' names and types."""
    types = {column.name: column.type.python_type for column in query.subquery().c}
    return Export(
        description,
        list(types),
        lambda _connection, name: query.params({DATASET.key: name}),
        types,
        personal,
        lists=lists or {},
    )


def table_names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


def find_export(table: str) -> Export:
    if table.lower() not in table_names():
        raise NextpollError(f"There is no table {table!r}. Choose from {', '.join(table_names())}.")
    export: Export = importlib.import_module(f"{__name__}.{table.lower()}").EXPORT
    return export
