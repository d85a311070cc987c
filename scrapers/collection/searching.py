"""What a search for profiles will take, and the sample drawn from what it found."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nextpoll.collection.keywords import distinct_keywords, seeded_order
from nextpoll.errors import NextpollError
from nextpoll.plurals import counted
from nextpoll.quotas import Limit, days_needed, dollars
from nextpoll.times import DAY, duration
from scrapers.collection.walks import ListingWalk
from scrapers.platforms.api import ApiAdapter
from warehouse.collection.searches import KeywordHit
from warehouse.reading import read_list

MAX_KEYWORD_LENGTH = 200


@dataclass(frozen=True, slots=True)
class Estimate:
    """The most that a search takes, without retries: as if each keyword filled all its pages."""

    label: str
    keywords: int
    calls: int
    days: float
    dollars: float

    def __str__(self) -> str:
        money = f"up to ${self.dollars:,.2f}" if self.dollars else "no money"
        return (
            f"Searching {self.label} for {counted(self.keywords, 'keyword')} takes up to "
            f"{counted(self.calls, 'call')}, "
            f"{self.days:,.2f} days ({duration(self.days * DAY)}) and {money}."
        )


def read_keywords(path: Path) -> list[str]:
    items = read_list(path, names=["keyword", "keywords", "term", "query"])
    for item in items:
        if len(item.text) > MAX_KEYWORD_LENGTH:
            raise NextpollError(
                f"{path}, row {item.row}: a keyword can have {MAX_KEYWORD_LENGTH} characters, "
                f"and this has {len(item.text):,}. Write one keyword a line."
            )
    if not items:
        raise NextpollError(f"{path} has no keywords. Write one a line.")
    return distinct_keywords(item.text for item in items)


def estimate(adapter: ApiAdapter, walks: Sequence[ListingWalk], delay_seconds: float) -> Estimate:
    by_limit: Counter[Limit] = Counter()
    calls = price = 0
    for walk in walks:
        for wanted in range(walk.call.wanted or 0, 0, -adapter.search_page_size):
            call = replace(walk.call, wanted=wanted)
            by_limit.update(adapter.limits(call))
            calls += 1
            price += adapter.most_microdollars(call)
    days = max(days_needed(by_limit), calls * delay_seconds / DAY)
    return Estimate(adapter.label, len(walks), calls, days, dollars(price))


def draw(hits: Sequence[KeywordHit], size: int | None, seed: int) -> list[KeywordHit]:
    """Draw profiles, each with the same chance however many keywords found it."""
    distinct = {hit.profile_id: hit for hit in hits}.values()
    return seeded_order(distinct, seed, lambda hit: hit.profile_id)[:size]
