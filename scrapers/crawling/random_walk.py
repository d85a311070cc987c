"""Walkers that each follow one link at a time, chosen at random."""

from collections import Counter
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from nextpoll.crawling.outcomes import LIVE_OUTCOMES, SEEN_CHANGES, Ending, Outcome, UrlState
from nextpoll.crawling.visits import FrontierEntry, Visit
from nextpoll.plurals import counted
from scrapers.crawling.sampling import SampleSpider
from warehouse.database import Connection

_PLACES_REMEMBERED = 5_000
_STEPS_PER_CHECKPOINT = 2_000


class _Place(NamedTuple):
    """The ways on from a URL that has been asked for, by number."""

    exits: Sequence[int] = ()
    redirects: bool = False


class RandomWalkSpider(SampleSpider):
    """Walks along links, and jumps to any URL discovered so far at a dead end or an error.

    A page is fetched once; revisits use its stored links. The walkers step in time with each
    other, so the walk depends on the seed alone: not on which server answers first, nor on
    whether the run was interrupted.
    """

    name = "random-walk"

    def prioritise(self, visit: Visit) -> Sequence[float]:
        return [0.0] * len(visit.links)

    async def sample(self) -> Ending:
        steps = self.arguments.steps
        seeds = [entry.number for entry in await self.write(self.enqueue, self.arguments.seeds)]
        seeds.sort(key=lambda number: self.chance(f"seed {number}"))
        starts = [seeds[walker % len(seeds)] for walker in range(self.arguments.walkers)]
        self._step, self._walkers = self.checkpoint.get("walk", (0, starts))
        self._places: dict[int, _Place] = {}
        # Where the latest steps landed, back to the checkpoint at least.
        self._trail: list[int] = []
        self._has_a_page = "walk" in self.checkpoint
        while self._step < steps and self.pages_left > 0:
            if len(self._places) > _PLACES_REMEMBERED:
                self._places.clear()
            arrived = await self._arrive(self._walkers[: steps - self._step])
            onward = [
                await self._move(number, self._step + at) for at, number in enumerate(arrived)
            ]
            self._walkers = [*self._walkers[len(arrived) :], *onward]
            self._trail += arrived
            self._step += len(arrived)
            if self._has_a_page and len(self._trail) >= _STEPS_PER_CHECKPOINT:
                await self.write(self._save)
                self._trail.clear()
            self.progress(
                f"Walked {self._step:,} steps over {counted(self.pages_fetched, 'page')}."
            )
        await self.write(self._save)
        return Ending.MAX_STEPS if self._step >= steps else Ending.MAX_PAGES

    def _save(self) -> None:
        """Store the steps since the checkpoint. The last pass's stand until a page has arrived."""
        if not self._has_a_page:
            return
        with self.writing() as connection:
            if "walk" not in self.checkpoint:
                self.frontier.forget_visits(connection)
            unsaved = self._step - self.checkpoint.get("walk", (0,))[0]
            self.frontier.add_visits(connection, Counter(self._trail[len(self._trail) - unsaved :]))
            self.checkpoint["walk"] = self._step, self._walkers

    async def _arrive(self, numbers: Sequence[int]) -> list[int]:
        """Return where the walkers land, past redirects. Fewer do if ``max_pages`` runs out."""
        numbers = list(numbers)
        for hops_left in range(self.visitor.max_redirects, -1, -1):
            await self._explore(
                [each for each in dict.fromkeys(numbers) if each not in self._places]
            )
            stranded = (at for at, number in enumerate(numbers) if number not in self._places)
            del numbers[next(stranded, len(numbers)) :]
            places = [self._places[number] for number in numbers]
            if not hops_left or not any(place.redirects for place in places):
                break
            numbers = [
                place.exits[0] if place.redirects else number
                for number, place in zip(numbers, places, strict=True)
            ]
        return numbers

    async def _explore(self, numbers: Sequence[int]) -> None:
        entries = await self.writer.read(self.frontier.numbered, numbers) if numbers else []
        if asked := [each for each in entries if each.state != UrlState.QUEUED]:
            await self.write(self._survey, asked)
        if new := [each for each in entries if each.state == UrlState.QUEUED]:
            await self.visit(new[: self.pages_left])

    def on_visits(self, connection: Connection, visits: Sequence[Visit]) -> None:
        if self.following:
            self._has_a_page |= any(visit.change in SEEN_CHANGES for visit in visits)
            self._survey([visit.entry for visit in visits])
            # With the pages: a replay of earlier steps must not jump to links found after them.
            self._save()

    def _survey(self, entries: Sequence[FrontierEntry]) -> None:
        numbers = [entry.number for entry in entries]
        with self.writing() as connection:
            stored = self.store.stored(connection, numbers)
            links = self.store.links_from(connection, numbers)
            self.frontier.load(connection, (link.url for each in links.values() for link in each))
            for entry in entries:
                page = stored.get(entry.number) if entry.state == UrlState.FETCHED else None
                targets: list[FrontierEntry] = []
                if page and page.outcome in LIVE_OUTCOMES:
                    followed = (link.url for link in links[entry.number] if not link.nofollow)
                    targets = [self.frontier[url] for url in sorted(followed)]
                elif page and page.same_as_number is not None and not entry.reason:
                    targets = self.frontier.numbered(connection, [page.same_as_number])
                exits = [target.number for target in targets if target.state != UrlState.HELD]
                redirects = bool(exits and page and page.outcome == Outcome.REDIRECT)
                self._places[entry.number] = _Place(exits, redirects)

    async def _move(self, number: int, step: int) -> int:
        place = self._places[number]
        if place.exits and not place.redirects:
            return place.exits[int(self.chance(f"step {step}") * len(place.exits))]
        for attempt in count():
            drawn = int(self.chance(f"jump {step} {attempt}") * self.frontier.size)
            if drawn in self._places:
                return drawn
            (entry,) = await self.writer.read(self.frontier.numbered, [drawn])
            if entry.state != UrlState.HELD:
                return drawn
        raise AssertionError("The seeds, at least, are not held.")
