"""Every order in which a study takes its feeds, in a form that outlives their renaming.

The split and the samples follow hashes of the feeds' ids, and the rows follow the ids themselves.
A pseudonym has another hash, so it carries its feed's place in each of these orders.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from nextpoll.scheduling.histories import BASE_SHARE, Histories, shuffled

Order = Literal["rows", "split", "sample", "validation"]
ORDERS: tuple[Order, ...] = get_args(Order)


@dataclass(frozen=True)
class Draws:
    """``places`` has each feed's place in each of ``ORDERS``, or is empty where the ids decide."""

    seed: int
    places: Mapping[str, Sequence[int]] = field(default_factory=dict)

    @classmethod
    def of(cls, seed: int, carried: Mapping[str, Any] | None, feeds: Collection[str]) -> "Draws":
        """Follow what ``carried`` gave, if that is for this seed and has all of the feeds."""
        if carried and carried["seed"] == seed and carried["places"].keys() >= set(feeds):
            return cls(seed, carried["places"])
        return cls(seed)

    def carried(self, feed_ids: Collection[str]) -> dict[str, Any]:
        places: dict[str, list[int]] = {feed_id: [] for feed_id in feed_ids}
        for order in ORDERS:
            for place, feed_id in enumerate(self.ordered(feed_ids, order)):
                places[feed_id].append(place)
        return {"seed": self.seed, "places": places}

    def ordered(self, feed_ids: Iterable[str], order: Order) -> list[str]:
        if self.places:
            column = ORDERS.index(order)
            return sorted(feed_ids, key=lambda feed_id: self.places[feed_id][column])
        if order == "rows":
            return sorted(feed_ids)
        return shuffled(feed_ids, str(self.seed) if order == "split" else f"{order}:{self.seed}")

    def arranged(self, feeds: Histories) -> Histories:
        """Put feeds that are sorted by id into the order of their rows."""
        if not self.places:
            return feeds
        index = {feed_id: place for place, feed_id in enumerate(feeds.feed_ids)}
        return feeds.take(index[feed_id] for feed_id in self.ordered(index, "rows"))

    def sample(self, feeds: Histories, size: int) -> Histories:
        return feeds.only(self.ordered(feeds.feed_ids, "sample")[:size])

    def split(self, feeds: Histories) -> tuple[Histories, Histories]:
        ordered = self.ordered(feeds.feed_ids, "split")
        cut = round(BASE_SHARE * len(ordered))
        return feeds.only(ordered[:cut]), feeds.only(ordered[cut:])
