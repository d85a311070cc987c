"""Samples the web level by level, from one seed or from many."""

from collections.abc import Sequence

from nextpoll.crawling.admission import on_one_level
from nextpoll.crawling.outcomes import Ending
from nextpoll.crawling.visits import FrontierEntry, Visit
from scrapers.crawling.sampling import SampleSpider


class BreadthFirstSpider(SampleSpider):
    """Starts each level when the one before is stored, so that every depth is the true one.

    Within a level the order is random and seeded. That spreads the requests over the hosts, and
    makes a level that ``max_pages`` cuts short a fair sample of itself.
    """

    name = "bfs"

    async def sample(self) -> Ending:
        await self.write(self.enqueue, self.arguments.seeds)
        return await self.drain()

    def prioritise(self, visit: Visit) -> Sequence[float]:
        level = visit.entry.depth + 1
        return [-level - self.chance(link.url) for link in visit.links]

    def next_entries(self, room: int) -> list[FrontierEntry]:
        return on_one_level(super().next_entries(room), self.frontier.out.values())


class MultiSeedSpider(BreadthFirstSpider):
    """Takes all seeds as level 0, so that a depth is the distance from the nearest."""

    name = "multi-seed"
