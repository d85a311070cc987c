"""Which URLs may join the frontier. Each test takes a URL and its depth, and gives a refusal."""

from collections.abc import Iterable

from nextpoll.crawling.outcomes import Reason
from nextpoll.crawling.scope import Scope
from nextpoll.crawling.traps import looks_endless, names_a_file
from nextpoll.crawling.visits import FrontierEntry
from warehouse.crawling.frontier import Judge, Refusal


class Admission:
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
        """For a URL from a list, not from a link."""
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

    def of_redirect(self, source: FrontierEntry) -> Judge:
        if source.redirects < self._max_redirects:
            return self.of_link
        detail = f"more than {self._max_redirects} redirects lead to it"
        return lambda _url, _depth: (Reason.TOO_MANY_REDIRECTS, detail)
