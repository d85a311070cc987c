"""A walk through the pages of a listing, as polling and collection both take it."""

import hashlib
import json
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

from scrapers.platforms.adapter import Call, Kind, Page

_VERSION = 1


@dataclass(kw_only=True)
class Walk:
    """Holds the place among the pages. It is saved with each page, so a killed walk resumes."""

    # The next request.
    call: Call
    # Posts up to this key were stored before the walk began, so it may stop where it meets them.
    known_key: int = 0
    # From the first page, for the next walk. It takes effect only when this one has ended.
    since_id: str | None = None
    pages: int = 0
    # How many pages in a row held nothing.
    empty_pages: int = 0
    mark: str = ""

    def copy(self) -> Self:
        return type(self)(**vars(self))

    def to_json(self) -> str:
        return json.dumps({"version": _VERSION, **asdict(self)})

    @classmethod
    def from_json(cls, text: str) -> Self:
        saved = json.loads(text)
        values = {field.name: saved[field.name] for field in fields(cls) if field.name in saved}
        values |= {name: call_from(v) for name, v in values.items() if isinstance(v, dict)}
        return cls(**values)

    def turn(self, page: Page) -> Call | None:
        """Count a page, and return the call for the next one unless the listing has ended."""
        ids = item_ids(self.call, page)
        if not (self.call.cursor and self.since_id):
            self.since_id = page.since_id or self.since_id
        self.pages += 1
        self.empty_pages = 0 if ids else self.empty_pages + 1
        if ids and page.next:
            # Servers that ignore the cursor, or go in circles, come back to a page that was
            # marked. Marking at powers of two finds a circle of any length (Brent's method).
            fingerprint = hashlib.sha256(repr(ids).encode()).hexdigest()[:16]
            if fingerprint == self.mark:
                return None
            self.mark = fingerprint if self.pages.bit_count() == 1 else self.mark
        return page.next


def call_from(values: dict[str, Any]) -> Call:
    return replace(Call(**values), kind=Kind(values["kind"]))


def item_ids(call: Call, page: Page) -> list[str]:
    """Return the ids of what the call asked for and the page holds."""
    return [
        *(profile.profile_id for profile in page.profiles if call.kind is Kind.SEARCH),
        *(post.post_id for post in page.posts),
        *(comment.comment_id for comment in page.comments),
        *(repost.repost_id for repost in page.reposts),
    ]
