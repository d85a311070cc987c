"""A walk through the pages of one listing, and how it goes on after each."""

import hashlib
import json
from dataclasses import asdict, dataclass, replace
from typing import Any

from scrapers.platforms.adapter import Call, Kind, Page

MAX_EMPTY_PAGES = 200
MAX_PAGES = 10_000
MAX_RESTARTS = 3

_VERSION = 1


@dataclass(frozen=True, slots=True)
class ListingWalk:
    """``call`` is the next to make. It may open with another than ``start``, for a profile."""

    start: Call
    call: Call
    # The most comments, and reposts, to collect of each post; 0 for none.
    interactions: int = 0
    # An earlier walk stored all posts up to this key, so this one may stop where it meets them.
    known_key: int = 0
    since_id: str | None = None
    keyword: str | None = None

    found: int = 0
    pages: int = 0
    empty_pages: int = 0
    restarts: int = 0
    mark: str = ""

    def to_json(self) -> str:
        return json.dumps({"version": _VERSION, **asdict(self)})

    @classmethod
    def from_json(cls, text: str) -> "ListingWalk":
        values = json.loads(text)
        del values["version"]
        return cls(**values | {name: call_from(values[name]) for name in ("start", "call")})

    @property
    def is_endless(self) -> bool:
        return self.pages >= MAX_PAGES or self.empty_pages >= MAX_EMPTY_PAGES

    def restarted(self) -> "ListingWalk":
        return replace(self, call=self.start, found=0, mark="", restarts=self.restarts + 1)

    def after(self, page: Page) -> tuple["ListingWalk", bool]:
        """The walk past this page, and whether it goes on."""
        if self.pages == 0 and self.call != self.start:
            start = replace(self.start, subject=page.source or self.start.subject)
            return replace(self, start=start, call=start, pages=1), True
        ids = _ids(self.call, page)
        found, pages = self.found + len(ids), self.pages + 1
        wanted = None if self.start.wanted is None else self.start.wanted - found
        # Servers that ignore the cursor, or go in circles, come back to a page that was marked.
        # Marking at powers of two finds a circle of any length (Brent's method).
        fingerprint = hashlib.sha256(repr(ids).encode()).hexdigest()[:16] if ids else None
        walked = replace(
            self,
            found=found,
            pages=pages,
            empty_pages=0 if ids else self.empty_pages + 1,
            mark=fingerprint if fingerprint and pages.bit_count() == 1 else self.mark,
            since_id=(None if self.call.cursor else page.since_id) or self.since_id,
        )
        if page.next is None or fingerprint == self.mark or (wanted is not None and wanted <= 0):
            return walked, False
        return replace(walked, call=replace(page.next, wanted=wanted)), True


def call_from(values: dict[str, Any]) -> Call:
    return replace(Call(**values), kind=Kind(values["kind"]))


def _ids(call: Call, page: Page) -> list[str]:
    return [
        *(profile.profile_id for profile in page.profiles if call.kind is Kind.SEARCH),
        *(post.post_id for post in page.posts),
        *(comment.comment_id for comment in page.comments),
        *(repost.repost_id for repost in page.reposts),
    ]
