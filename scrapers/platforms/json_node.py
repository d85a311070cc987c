"""Reads JSON that may lack any field or give it in any type."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from nextpoll.dates import iso_seconds
from warehouse.database import storable

_MAX_COUNT = 2**63 - 1


@dataclass(frozen=True, slots=True)
class JsonNode:
    """A JSON value. ``node["a"]["b"].text`` is None wherever a path or a type is unexpected."""

    value: object

    @classmethod
    def parse(cls, content: bytes | str) -> "JsonNode":
        try:
            return cls(json.loads(content))
        except (ValueError, RecursionError):
            return cls(None)

    def __getitem__(self, name: str) -> "JsonNode":
        return JsonNode(self.value.get(name) if isinstance(self.value, dict) else None)

    def __iter__(self) -> Iterator["JsonNode"]:
        return map(JsonNode, self.value if isinstance(self.value, list) else ())

    def __bool__(self) -> bool:
        return bool(self.value)

    @property
    def is_list(self) -> bool:
        return isinstance(self.value, list)

    @property
    def first(self) -> "JsonNode":
        return next(iter(self), JsonNode(None))

    @property
    def members(self) -> list["JsonNode"]:
        return list(map(JsonNode, self.value.values())) if isinstance(self.value, dict) else []

    @property
    def text(self) -> str | None:
        """The text, or a whole number's digits, as some servers send ids. Empty text is None."""
        return storable(str(self.value)) or None if type(self.value) in (str, int) else None

    @property
    def count(self) -> int | None:
        try:
            number = int(self.value) if isinstance(self.value, str | int | float) else -1
        except (ValueError, OverflowError):
            return None
        return number if 0 <= number <= _MAX_COUNT else None

    @property
    def seconds(self) -> float | None:
        """An ISO 8601 time, in seconds since the epoch. One without a zone is in UTC."""
        return iso_seconds(self.text or "")

    @property
    def time(self) -> int | None:
        seconds = self.seconds
        return None if seconds is None else int(seconds // 1)


def counts(nodes: Mapping[str, JsonNode]) -> dict[str, int]:
    """Return those of the named counts that were given."""
    return {kind: count for kind, node in nodes.items() if (count := node.count) is not None}
