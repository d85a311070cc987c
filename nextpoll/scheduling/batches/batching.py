"""What a source can tell of many feeds in one request."""

from dataclasses import dataclass
from numbers import Integral

from nextpoll.errors import NextpollError

LARGEST_BATCH = 1000


@dataclass(frozen=True, slots=True)
class Batching:
    """A probe asks about ``size`` feeds, and tells how many posts each has.

    One that ``delivers`` brings the new posts themselves, so that no fetch has to follow.
    ``blind_cost`` is what a fetch costs that no probe has called for, in requests.
    """

    size: int
    delivers: bool = False
    blind_cost: float = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.size, Integral) or not 1 <= self.size <= LARGEST_BATCH:
            raise NextpollError(
                f"A batch of {self.size!r} is impossible. "
                f"Give a number of feeds from 1 to {LARGEST_BATCH:,}."
            )
