"""One poll's way back through a feed's pages, until it meets what is known."""

import json
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace

from nextpoll.polling.schedule import Schedule
from nextpoll.posts import Post
from scrapers.platforms.adapter import Adapter, Call, Kind, Page
from scrapers.platforms.web import WebAdapter

_FORMAT = 1
_MOST_OVERLAP_PAGES = 3
_MOST_REPEATS = 2
# Sources that are polled by since_id bill each post, so their overlap is read in small pages.
_BILLED_PAGE_SIZE = 10


@dataclass(slots=True)
class PollWalk:
    """``call`` is the next request. A walk is saved with each page, so a killed one resumes."""

    call: Call
    # Set for a re-read, which goes on through known posts back to this time.
    overlap_from: int | None = None
    pages: int = 0
    # Posts with a key up to known_key, or a time before known_until, are not news.
    known_key: int = 0
    known_until: int | None = None
    was_empty: bool = False
    connected: bool = False
    overlap_pages: int = 0
    oldest: int | None = None
    last_post_id: str | None = None
    repeats: int = 0
    # From the first page. They take effect only when the walk has ended.
    etag: str | None = None
    last_modified: str | None = None
    since_id: str | None = None
    fresh_seconds: int = 0

    @classmethod
    def of(cls, schedule: Schedule, source: str, now: int, overlap_seconds: int) -> "PollWalk":
        """The feed's interrupted walk, or else a new one."""
        saved = json.loads(schedule.walk or "{}")
        if saved.pop("format", None) == _FORMAT:
            return cls(
                **saved | {"call": Call(**saved["call"] | {"kind": Kind(saved["call"]["kind"])})}
            )
        call = Call(Kind.TIMELINE, source)
        if schedule.needs_reread(now):
            wanted = _BILLED_PAGE_SIZE if schedule.since_id else None
            start = (schedule.reread_at or now + overlap_seconds) - overlap_seconds
            return cls(replace(call, wanted=wanted), overlap_from=start)
        if not schedule.validators_lie:
            call = replace(call, etag=schedule.etag, last_modified=schedule.last_modified)
        return cls(replace(call, since_id=schedule.since_id))

    def saved(self) -> str:
        return json.dumps({"format": _FORMAT, **asdict(self)})

    def read(self, adapter: Adapter, page: Page, known: Collection[str], max_pages: int) -> bool:
        """Take in a page, whose old posts are ``known``. True if ``call`` is to be sent next."""
        self.pages += 1
        posts = page.posts
        times = sorted(post.published_at for post in posts if post.published_at is not None)
        if posts:
            self.oldest = times[0] if times else self.oldest
            self.repeats = self.repeats + 1 if posts[-1].post_id == self.last_post_id else 0
            self.last_post_id = posts[-1].post_id
            self.connected = self.connected or self._meets_known(adapter, posts, known)
        if page.next is None or self.pages >= max_pages or self.repeats >= _MOST_REPEATS:
            # There was nothing known to meet, nothing at all, or only what lies beyond an id.
            is_whole = self.was_empty or not self.last_post_id or bool(self.call.since_id)
            self.connected = self.connected or (is_whole and page.next is None)
            return False
        if self.connected:
            self.overlap_pages += 1
            in_overlap = self.overlap_from is not None and times and times[0] > self.overlap_from
            if not in_overlap or self.overlap_pages > _MOST_OVERLAP_PAGES:
                return False
        self.call = page.next
        return True

    def _meets_known(self, adapter: Adapter, posts: Sequence[Post], known: Collection[str]) -> bool:
        if (until := self.known_until) is None:
            return True  # A new feed's history is for "collect" to fetch.
        old = [
            post
            for post in posts
            if post.post_id in known
            or (post.published_at is not None and post.published_at < until)
        ]
        if isinstance(adapter, WebAdapter) and len(old) == 1 and old[0] is not posts[-1]:
            return old[0].published_at in (None, until)  # Else it is pinned, and proves nothing.
        return adapter.caught_up(self.call, len(posts), len(posts) - len(old))
