"""A sparse matrix that grows by rows, and names for its columns."""

from array import array
from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

import numpy as np
from scipy.sparse import csr_array

from nextpoll.arrays import Ints

Name = TypeVar("Name", bound=Hashable)


class Numbering(Generic[Name]):
    """Numbers names from 0, in the order in which they are first met."""

    def __init__(self) -> None:
        self.numbers: dict[Name, int] = {}

    def __len__(self) -> int:
        return len(self.numbers)

    def __call__(self, names: Iterable[Name]) -> list[int]:
        numbers = self.numbers
        return [numbers.setdefault(name, len(numbers)) for name in names]


class Rows:
    def __init__(self) -> None:
        self._columns, self._values, self._ends = array("i"), array("f"), array("i", [0])

    def append(self, columns: list[int], values: Iterable[float] | None = None) -> None:
        """Add a row, keeping the order of its columns. Values are 1 unless given."""
        self._columns.extend(columns)
        self._values.extend([1.0] * len(columns) if values is None else values)
        self._ends.append(len(self._columns))

    def matrix(self, width: int) -> csr_array:
        parts = (np.array(self._values), np.array(self._columns), np.array(self._ends))
        return csr_array(parts, shape=(len(self._ends) - 1, width))


def row_of_each_entry(matrix: csr_array) -> Ints:
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
