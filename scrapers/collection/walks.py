"""A task's walk through one listing: a search, a history, or a post's comments."""

from dataclasses import dataclass, replace

from scrapers.platforms.adapter import Call, Page
from scrapers.platforms.paging import Walk, item_ids

MAX_EMPTY_PAGES = 200
MAX_PAGES = 10_000
MAX_RESTARTS = 3


@dataclass(slots=True, kw_only=True)
class ListingWalk(Walk):
    """Walks from ``start`` until enough is found. It may open with a call for the profile."""

    start: Call
    # The most comments, and reposts, to collect of each post; 0 for none.
    interactions: int = 0
    keyword: str | None = None
    found: int = 0
    restarts: int = 0

    @property
    def is_endless(self) -> bool:
        return self.pages >= MAX_PAGES or self.empty_pages >= MAX_EMPTY_PAGES

    def restarted(self) -> "ListingWalk":
        return replace(self, call=self.start, found=0, mark="", restarts=self.restarts + 1)

    def after(self, page: Page) -> tuple["ListingWalk", bool]:
        """Return the walk past this page, and whether it goes on."""
        if self.pages == 0 and self.call != self.start:
            start = replace(self.start, subject=page.source or self.start.subject)
            return replace(self, start=start, call=start, pages=1), True
        walked = replace(self, found=self.found + len(item_ids(self.call, page)))
        wanted = None if self.start.wanted is None else self.start.wanted - walked.found
        if (following := walked.turn(page)) is None or (wanted is not None and wanted <= 0):
            return walked, False
        return replace(walked, call=replace(following, wanted=wanted)), True
