"""One poll's way back through a feed's pages, until it meets what is known."""

from collections.abc import Collection
from dataclasses import dataclass

from nextpoll.polling.schedule import Schedule
from scrapers.platforms.adapter import Adapter, Call, Kind, Page
from scrapers.platforms.listings import ListingPage
from scrapers.platforms.paging import Walk
from scrapers.platforms.web import WebAdapter

_MOST_OVERLAP_PAGES = 3
# Sources that are polled by since_id bill each post, so their overlap is read in small pages.
_BILLED_PAGE_SIZE = 10


@dataclass(kw_only=True)
class PollWalk(Walk):
    """Pages back until it is ``connected`` to the posts that the last poll knew."""

    # Set for a re-read, which goes on through known posts back to this time.
    overlap_from: int | None = None
    # Posts from before this time are not news either.
    known_until: int | None = None
    was_empty: bool = False
    connected: bool = False
    overlap_pages: int = 0
    oldest: int | None = None
    last_post_id: str | None = None
    # From the first page. They take effect only when the walk has ended.
    etag: str | None = None
    last_modified: str | None = None
    fresh_seconds: int = 0
    shown_posts: int = 0

    @classmethod
    def of(cls, schedule: Schedule, source: str, now: int, overlap_seconds: int) -> "PollWalk":
        """Returns the feed's interrupted walk, or else a new one."""
        if schedule.walk:
            return cls.from_json(schedule.walk)
        if schedule.needs_reread(now):
            wanted = _BILLED_PAGE_SIZE if schedule.since_id else None
            start = (schedule.reread_at or now + overlap_seconds) - overlap_seconds
            return cls(call=Call(Kind.TIMELINE, source, wanted=wanted), overlap_from=start)
        etag, modified = (
            (None, None) if schedule.validators_lie else (schedule.etag, schedule.last_modified)
        )
        since_id = schedule.since_id
        return cls(
            call=Call(Kind.TIMELINE, source, etag=etag, last_modified=modified, since_id=since_id)
        )

    def read(self, adapter: Adapter, page: Page, known: Collection[str], max_pages: int) -> bool:
        """Takes in a page, whose old posts are ``known``, and says whether to send ``call``."""
        following, posts = self.turn(page), page.posts
        times = sorted(post.published_at for post in posts if post.published_at is not None)
        if isinstance(page, ListingPage):
            # Its sitemaps are not in order of time, so all that were chosen are read.
            is_all_new = len(posts) == len(page.listed.entries) > 0 and not known
            self.connected = self.connected or not is_all_new or self.was_empty
            self.call = following or self.call
            return following is not None
        if posts:
            self.oldest = times[0] if times else self.oldest
            self.last_post_id = posts[-1].post_id
            self.connected = self.connected or self._meets_known(adapter, page, known)
        if following is None or self.pages >= max_pages:
            # There was nothing known to meet, nothing at all, or only what lies beyond an id.
            is_whole = self.was_empty or not self.last_post_id or bool(self.call.since_id)
            self.connected = self.connected or (is_whole and page.next is None)
            return False
        if self.connected:
            self.overlap_pages += 1
            in_overlap = self.overlap_from is not None and times and times[0] > self.overlap_from
            if not in_overlap or self.overlap_pages > _MOST_OVERLAP_PAGES:
                return False
        self.call = following
        return True

    def _meets_known(self, adapter: Adapter, page: Page, known: Collection[str]) -> bool:
        if (until := self.known_until) is None:
            return True  # A new feed's history is for "collect" to fetch.
        # On the last page, dates must do, since the posts that we know may have been deleted.
        goes_by_date = adapter.is_ordered_by_date or page.next is None
        posts = page.posts
        old = [
            post
            for post in posts
            if post.post_id in known
            or (goes_by_date and post.published_at is not None and post.published_at < until)
        ]
        if isinstance(adapter, WebAdapter) and len(old) == 1 and old[0] is not posts[-1]:
            return old[0].published_at in (None, until)  # Else it is pinned, and proves nothing.
        return adapter.caught_up(self.call, len(posts), len(posts) - len(old))
