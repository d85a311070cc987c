"""Reads JSON that may lack any field or give it in any type."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from warehouse.database import storable

_MAX_COUNT = 2**63 - 1


@dataclass(frozen=True, slots=True)
class JsonNode:
    """``node["a"]["b"].text`` is None wherever the path or the type is not as expected."""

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
        """Whole numbers too, as some servers send ids that way. Empty text is None."""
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
        """An ISO 8601 time since the epoch. One without a zone is in UTC."""
        try:
            moment = datetime.fromisoformat((self.text or "").upper())
            return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC).timestamp()
        except (ValueError, OverflowError):
            return None

    @property
    def time(self) -> int | None:
        seconds = self.seconds
        return None if seconds is None else int(seconds // 1)


def counts(nodes: Mapping[str, JsonNode]) -> dict[str, int]:
    """Those of the named counts that were given."""
    return {kind: count for kind, node in nodes.items() if (count := node.count) is not None}
