"""What a caller may ask for single feeds, checked: weights, longest intervals and windows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from numbers import Integral, Real
from typing import Any, Generic, TypeVar

from nextpoll.errors import NextpollError
from nextpoll.scheduling.policy import LONGEST_INTERVAL, SHORTEST_INTERVAL

Value = TypeVar("Value", int, float)


@dataclass(slots=True)
class Wish(Generic[Value]):
    """The ``usual`` value of a setting, and the ``own`` values of some feeds."""

    usual: Value
    own: dict[str, Value]

    @classmethod
    def of(cls, given: Any, default: Value, checked: Callable[[Any, str], Value]) -> "Wish[Value]":
        """Take nothing, one value for all feeds, or anything with the items of a mapping."""
        if given is None:
            return cls(default, {})
        if hasattr(given, "items"):
            return cls(default, {str(i): checked(own, f"feed {i}") for i, own in given.items()})
        return cls(checked(given, "all feeds"), {})

    @classmethod
    def from_record(cls, record: dict[str, Any], kind: Callable[[Any], Value]) -> "Wish[Value]":
        return cls(kind(record["usual"]), {i: kind(own) for i, own in record["own"].items()})

    def __getitem__(self, feed_id: str) -> Value:
        return self.own.get(feed_id, self.usual)


Weights = Mapping[str, float] | None
Durations = timedelta | Mapping[str, timedelta] | None


def checked_weight(weight: Any, whose: str) -> float:
    if not isinstance(weight, Real) or not 1e-6 <= float(weight) <= 1e6:
        raise NextpollError(
            f"The weight of {whose} is {weight}. Give one from 0.000001 to 1,000,000."
        )
    return float(weight)


def checked_longest(longest: Any, whose: str) -> int:
    if not isinstance(longest, timedelta):
        raise NextpollError(f"longest={longest} has no unit. Write it like timedelta(hours=6).")
    if longest.total_seconds() < SHORTEST_INTERVAL:
        raise NextpollError(
            f"The longest interval of {whose} is below the shortest. Give 10 minutes or more."
        )
    return min(int(longest.total_seconds()), LONGEST_INTERVAL)


def checked_window(window: Any, whose: str) -> int:
    if not isinstance(window, Integral) or not 1 <= int(window) <= 1_000_000:
        raise NextpollError(
            f"The window of {whose} is {window}. Give a number of posts from 1 to 1,000,000."
        )
    return int(window)
