"""The tables that users can export: one module each, named as the table, with an ``EXPORT``."""

import importlib
import pkgutil
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from nextpoll.errors import NextpollError
from warehouse.database import Connection


class PartitionKind(Enum):
    TEXT = auto()
    INTEGER = auto()
    NUMBER = auto()
    BOOLEAN = auto()
    TIME = auto()  # Supplied as seconds since the epoch.


@dataclass(frozen=True)
class Export:
    """``rows`` gives an ordered SELECT, or any iterable of tuples, with ``columns`` in order.

    ``names`` lists the datasets, crawls or whatever else ``subject`` says that ``--name`` picks.
    ``personal`` are the text columns that lead to an author.
    """

    description: str
    subject: str
    columns: Mapping[str, PartitionKind]
    names: Callable[[Connection], Collection[str]]
    rows: Callable[[Connection, str], Iterable[Sequence[Any]] | Any]
    personal: Sequence[str] = ()


def table_names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


def find_export(table: str) -> Export:
    if table.lower() not in table_names():
        raise NextpollError(f"There is no table {table!r}. Choose from {', '.join(table_names())}.")
    export: Export = importlib.import_module(f"{__name__}.{table.lower()}").EXPORT
    return export
