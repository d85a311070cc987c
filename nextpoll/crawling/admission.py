"""Decides which URLs may join the frontier, and at which place."""

from collections.abc import Callable, Collection, Iterable

from nextpoll.crawling.outcomes import Reason, UrlState
from nextpoll.crawling.scope import Scope
from nextpoll.crawling.traps import looks_endless, names_a_file
from nextpoll.crawling.visits import FrontierEntry
from nextpoll.webpages.documents import Link

Refusal = tuple[Reason, str | None]
Judge = Callable[[str, int], Refusal | None]


class Admission:
    """A crawl's judges. Each takes a URL and its depth, and returns a refusal or None."""

    def __init__(
        self, scope: str, seeds: Iterable[str], max_depth: int | None, max_redirects: int
    ) -> None:
        self.seeds = set(seeds)
        self.scope = Scope(scope, self.seeds)
        self._max_depth, self._max_redirects = max_depth, max_redirects

    def add_seed(self, url: str) -> None:
        self.seeds.add(url)
        self.scope.add_seed(url)

    def of_listed(self, url: str, depth: int) -> Refusal | None:
        """Judge a URL that comes from a list, not from a link."""
        return None if url in self.scope or url in self.seeds else (Reason.OUT_OF_SCOPE, None)

    def of_link(self, url: str, depth: int) -> Refusal | None:
        if refusal := self.of_listed(url, depth):
            return refusal
        if names_a_file(url):
            return Reason.NOT_HTML, None
        if why := looks_endless(url):
            return Reason.TRAP, why
        if self._max_depth is not None and depth > self._max_depth:
            return Reason.TOO_DEEP, None
        return None

    def of_unwanted_link(self, url: str, depth: int) -> Refusal:
        return self.of_link(url, depth) or (Reason.NOT_FOLLOWED, None)

    def of_nofollow_link(self, url: str, depth: int) -> Refusal:
        return self.of_link(url, depth) or (Reason.NOFOLLOW, None)

    def judge_of(self, link: Link, priority: float | None) -> Judge:
        if link.nofollow:
            return self.of_nofollow_link
        return self.of_unwanted_link if priority is None else self.of_link

    def of_redirect(self, source: FrontierEntry) -> Judge:
        if source.redirects < self._max_redirects:
            return self.of_link
        detail = f"more than {self._max_redirects} redirects lead to it"
        return lambda _url, _depth: (Reason.TOO_MANY_REDIRECTS, detail)

    def rescore(self, entry: FrontierEntry, priority: float | None) -> bool:
        """Give a link that was not fetched a new priority, and say whether it is queued then."""
        if entry.state not in (UrlState.HELD, UrlState.QUEUED):
            return False
        if entry.reason in (Reason.NOFOLLOW, Reason.TOO_MANY_REDIRECTS):
            return False
        refusal = None
        if priority is None:
            refusal = self.of_unwanted_link(entry.url, entry.depth)
        elif entry.state == UrlState.HELD:
            refusal = self.of_link(entry.url, entry.depth)
        entry.priority = priority or 0.0
        _settle(entry, refusal)
        return refusal is None


def offer(
    entry: FrontierEntry,
    depth: int,
    priority: float,
    parent: FrontierEntry | None,
    judge: Judge,
    redirects: int = 0,
) -> bool:
    """Queue an entry unless the judge objects, or improve its place. Say whether it changed."""
    if entry.state != UrlState.HELD:
        sooner = entry.state == UrlState.QUEUED and priority > entry.priority
        if not (sooner or depth < entry.depth) or judge(entry.url, depth):
            return False
        entry.depth, entry.priority = min(depth, entry.depth), max(priority, entry.priority)
        return True
    if (refusal := judge(entry.url, depth)) and entry.reason != Reason.NOT_REACHED:
        # Of two refusals, keep the one that the spider could lift, and else the shallower.
        known = (entry.reason != Reason.NOT_FOLLOWED, entry.depth)
        if (refusal[0] != Reason.NOT_FOLLOWED, depth) >= known:
            return False
    _settle(entry, refusal)
    entry.depth, entry.priority, entry.redirects = depth, priority, redirects
    entry.parent_number = parent.number if parent else None
    return True


def respell(entry: FrontierEntry, address: str | None) -> bool:
    """Note how a link spells an entry, before it is offered. Say whether the entry changed.

    The first spelling of a pass stays, until the canonical one comes or robots.txt forbids it.
    """
    if address == entry.address or entry.state == UrlState.FETCHED:
        return False
    if entry.reason == Reason.ROBOTS:
        _settle(entry, (Reason.NOT_REACHED, None))
    elif address and entry.reason != Reason.NOT_REACHED:
        return False
    entry.address = address
    return True


def on_one_level(best: list[FrontierEntry], out: Collection[FrontierEntry]) -> list[FrontierEntry]:
    """Keep the entries at the depth that is being fetched, so that each depth is the true one."""
    first = next(iter(out or best), None)
    return [entry for entry in best if first and entry.depth == first.depth]


def _settle(entry: FrontierEntry, refusal: Refusal | None) -> None:
    entry.state = UrlState.HELD if refusal else UrlState.QUEUED
    entry.reason, entry.detail = refusal or (None, None)
