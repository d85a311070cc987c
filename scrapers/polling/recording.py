"""Records a batch of requests in one transaction: posts, schedules, policy states and the log."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from nextpoll.polling.outages import Reachability
from nextpoll.polling.ways import Way
from nextpoll.posts import FeedState, Post
from nextpoll.settings import PollSettings
from nextpoll.times import HOUR, WEEK, iso
from scrapers.fetching.credentials import redact
from scrapers.fetching.errors import FetchError, HeldError
from scrapers.fetching.guard import server_of
from scrapers.platforms.adapter import Page, StaleCursorError, TemporaryError, ThrottledError
from scrapers.platforms.ingest import Ingest
from scrapers.platforms.registry import Adapters
from scrapers.platforms.web import WebPage
from scrapers.polling.policies import Policies
from scrapers.polling.stepping import Steps
from scrapers.polling.walk import PollWalk
from scrapers.polling.watching import Watching
from scrapers.polling.websub import hub_and_topic
from warehouse.database import Connection, storable
from warehouse.feeds.web import WEB
from warehouse.monitor.totals import note_error
from warehouse.polling import polls, schedules
from warehouse.polling.polls import LogEntry, PollOutcome
from warehouse.polling.schedules import Watched
from warehouse.polling.subscriptions import want_subscription
from warehouse.posts import newest_post_key

_TRIES_AT_AN_OLDER_PAGE = 3
FLEETING_ERRORS = (TemporaryError, FetchError, StaleCursorError)


@dataclass(frozen=True, slots=True)
class Attempt:
    """One request of a walk. Its ``result`` is None if it could not be sent."""

    feed_key: int
    walk: PollWalk
    result: Page | Exception | None
    at: int
    # The walk's first page is from an earlier run, so the feed stays due when it has ended.
    resumed: bool = False


@dataclass
class Recorded:
    """What came of a batch. ``onward`` holds the walks that go on, by feed."""

    onward: dict[int, PollWalk] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)


class PollRecorder:
    """Records one batch. It leaves the attempts unchanged, so that it can be repeated."""

    def __init__(
        self,
        connection: Connection,
        dataset: str,
        settings: PollSettings,
        adapters: Adapters,
        policies: Policies,
    ) -> None:
        self._connection, self._dataset, self._settings = connection, dataset, settings
        self._adapters, self._policies = adapters, policies
        self._recorded = Recorded()
        self._log: list[LogEntry] = []
        self._ended: list[Watched] = []

    def record(self, holder: str, attempts: Sequence[Attempt]) -> Recorded:
        connection, self._now = self._connection, max(attempt.at for attempt in attempts)
        with Ingest(connection, self._dataset, self._now) as self._ingest:
            loaded = schedules.load(connection, [attempt.feed_key for attempt in attempts])
            # A feed that was deleted, or given to another poller meanwhile, is not ours.
            feeds = {key: feed for key, feed in loaded.items() if feed.schedule.holder == holder}
            self._steps = Steps(connection, self._dataset, self._policies, feeds)
            self._watching = self._watching_for(feeds)
            for attempt in attempts:
                if attempt.feed_key in feeds:
                    self._take(feeds[attempt.feed_key], attempt)
        newest_key = newest_post_key(connection)
        for feed in self._ended:
            feed.schedule.known_key = newest_key
        schedules.save(connection, (feed.schedule for feed in feeds.values()))
        polls.log_polls(connection, self._log)
        if self._watching:
            self._watching.save()
        self._steps.save()
        self._recorded.warnings += self._steps.warnings
        return self._recorded

    def _watching_for(self, feeds: dict[int, Watched]) -> Watching | None:
        if all(feed.schedule.platform == WEB for feed in feeds.values()):
            return None
        parts = (self._connection, self._dataset, self._adapters, self._policies, self._steps)
        return Watching(*parts, feeds, self._now)

    @cached_property
    def _reachability(self) -> Reachability:
        return Reachability(schedules.server_records(self._connection, self._dataset), self._now)

    def _take(self, feed: Watched, attempt: Attempt) -> None:
        schedule, result = feed.schedule, attempt.result
        covered_until = max(schedule.planned_at or 0, attempt.at)
        is_spending, watching = False, self._watching
        self._way = watching.way_of(feed) if watching else None
        if isinstance(result, HeldError):
            schedule.next_poll_at, schedule.reason = result.hold.held_until, str(result)
        elif isinstance(result, Page):
            self._take_page(feed, attempt, attempt.walk.copy(), result)
            is_spending = True
        elif result is not None:
            is_spending = self._take_error(feed, attempt, attempt.walk.copy(), result)
        if is_spending and self._way is not Way.STREAMED:
            # A poll that the user or a hub brought forward is not the policy's spending.
            is_planned = covered_until == attempt.at
            extension = max(schedule.planned_at or 0, attempt.at) - covered_until
            if watching and watching.keeps_accounts_of(feed):
                extension = 0
            self._steps.book(schedule.platform, is_planned, extension)
        if schedule.feed_key not in self._recorded.onward:
            schedule.release(attempt.at)
        if not feed.is_polled:
            schedule.next_poll_at = None

    def _take_page(self, feed: Watched, attempt: Attempt, walk: PollWalk, page: Page) -> None:
        schedule = feed.schedule
        adapter = self._adapters.of(feed)
        if not walk.pages:
            self._begin(feed, attempt.at, walk)
        # A push since the last poll may have held less of a post than its source does.
        stored = self._ingest.store_page(
            schedule.feed_key,
            adapter,
            _changes_to(feed, page),
            revise_above=walk.known_key,
            is_empty=not schedule.post_count,
            is_newest=not (walk.pages or walk.call.since_id),
        )
        if not walk.pages:
            self._take_first_page(feed, attempt.at, walk, page, bool(stored.new))
            walk.shown_posts = len(stored.page.posts) if isinstance(page, WebPage) else 0
            if not page.next and 0 < walk.shown_posts < (schedule.post_count or 0) + len(
                stored.new
            ):
                schedule.note_window(walk.shown_posts, was_gap=False)
        elif stored.new:
            schedule.capacity = 0  # Older pages can be fetched.
        outcome = PollOutcome.PAGED if walk.pages else PollOutcome.POLLED
        self._log.append(LogEntry.of(schedule, attempt.at, outcome, stored.new, self._way))
        self._recorded.counts["requests"] += 1
        self._recorded.counts["new_posts"] += len(stored.new)
        if stored.page.state and feed.state != FeedState.PAUSED:
            feed.state = stored.page.state
        if page.source and isinstance(page, WebPage):
            schedule.server = server_of(page.source)

        if walk.read(adapter, stored.page, stored.known(walk.known_key), self._settings.max_pages):
            schedule.walk = walk.to_json()
            if feed.state == FeedState.ACTIVE:  # Or they are the account's absences in a row.
                schedule.failures = 0
            self._recorded.onward[schedule.feed_key] = walk
        else:
            reason = "paging met no known post" if page.next else "the source keeps no older posts"
            self._end(feed, attempt, walk, stored.new, reason)
        schedule.post_count = (schedule.post_count or 0) + len(stored.new)

    def _begin(self, feed: Watched, now: int, walk: PollWalk) -> None:
        """Notes in a new walk what was known of the feed before it."""
        schedule = feed.schedule
        if schedule.known_key is None:
            schedule.known_key = self._first_newest_key
        walk.known_key, walk.was_empty = schedule.known_key, not schedule.post_count
        walk.known_until = self._steps.known_until(feed)
        walk.etag, walk.last_modified = schedule.etag, schedule.last_modified

    @cached_property
    def _first_newest_key(self) -> int:
        return newest_post_key(self._connection)

    def _take_first_page(
        self, feed: Watched, now: int, walk: PollWalk, page: Page, has_news: bool
    ) -> None:
        """Takes what only the newest page says: validators, the publisher's wishes and a hub."""
        schedule = feed.schedule
        if isinstance(page, WebPage):
            walk.fresh_seconds = page.fresh_seconds
            if page.feed:
                walk.etag, walk.last_modified = page.etag, page.last_modified
                schedule.ttl_seconds = page.feed.ttl_seconds
                schedule.skipped_hours = f"{page.feed.skipped_hours:x}"
                old, new = (schedule.etag, schedule.last_modified), (page.etag, page.last_modified)
                if has_news and any(old):
                    schedule.validators_lie = old == new
        if hub := hub_and_topic(self._settings, feed, page):
            want_subscription(self._connection, schedule.feed_key, *hub, now)

    def _take_error(
        self, feed: Watched, attempt: Attempt, walk: PollWalk, error: Exception
    ) -> bool:
        """Plans the next try, and returns whether the failure is the feed's rather than ours."""
        schedule, now = feed.schedule, attempt.at
        message = storable(redact(str(error))) or ""
        self._log.append(LogEntry.of(schedule, now, PollOutcome.FAILED, way=self._way))
        note_error(self._connection, schedule.feed_key, message, now)
        self._recorded.counts.update(requests=1)
        may_be_outage = (
            isinstance(error, FetchError)
            and error.may_be_our_network
            and not (schedule.failures and self._is_blamed(feed))
        )
        has_tries = may_be_outage or schedule.failures + 1 < _TRIES_AT_AN_OLDER_PAGE
        keeps_trying = has_tries and isinstance(error, FLEETING_ERRORS) and not walk.connected
        if walk.last_post_id and not keeps_trying and not isinstance(error, ThrottledError):
            self._end(feed, attempt, walk, [], f"an older page failed: {message}")
            return True
        if isinstance(error, StaleCursorError) or not walk.last_post_id:
            schedule.walk = None
        if isinstance(error, ThrottledError):
            schedule.plan_after_refusal(now, message, math.ceil(min(error.until, now + WEEK)))
            message = f"{message.rstrip('.')}, and asks us to wait until {iso(schedule.held_until)}"
        else:
            schedule.plan_after_failure(now, message, may_be_outage)
        self._recorded.counts.update(failed=1)
        self._recorded.warnings.append(f"{feed.feed_id}: {message.rstrip('.')}.")
        return not may_be_outage

    def _is_blamed(self, feed: Watched) -> bool:
        return self._reachability.blames(feed.schedule.server, feed.schedule.polled_at or 0)

    def _end(
        self, feed: Watched, attempt: Attempt, walk: PollWalk, new: Sequence[Post], why_short: str
    ) -> None:
        schedule, now = feed.schedule, attempt.at
        if walk.connected or walk.known_until is None:
            schedule.note_no_gap()
        else:
            end = max(walk.known_until, min(walk.oldest or now, now))
            polls.record_gap(
                self._connection, schedule.feed_key, walk.known_until, end, now, why_short
            )
            schedule.note_gap(now - (schedule.succeeded_at or walk.known_until))
            if walk.pages <= 2:  # A second page that led no further is as good as none.
                schedule.note_window(walk.shown_posts, was_gap=True)
            self._recorded.counts.update(gaps=1)
        schedule.walk, schedule.polled_at = None, now
        schedule.etag, schedule.last_modified = walk.etag, walk.last_modified
        schedule.since_id = walk.since_id or schedule.since_id
        schedule.polls_since_reread += 1
        if walk.overlap_from is not None:
            schedule.reread_at, schedule.polls_since_reread = now, 0

        was_due = schedule.next_poll_at
        wished = max(walk.fresh_seconds, schedule.ttl_seconds)
        fresh = min(wished, self._settings.max_cache_hours * HOUR)
        safety_net = self._settings.safety_net_hours * HOUR
        absences, step = schedule.failures, self._steps.take(feed, new, now)
        is_streamed = self._way is Way.STREAMED
        schedule.plan_after_success(now, step.seconds, int(fresh), int(safety_net), is_streamed)
        if feed.state != FeedState.ACTIVE:
            schedule.plan_after_absence(now, feed.state, absences)
        if self._watching:
            self._watching.after_fetch(feed, step, new, now)
        if attempt.resumed and feed.state == FeedState.ACTIVE:
            schedule.next_poll_at = was_due
        self._ended.append(feed)
        self._recorded.counts["polled"] += not attempt.resumed


def _changes_to(feed: Watched, page: Page) -> Page:
    """Returns the page without what it repeats of the feed, which spares most polls a write."""
    state = page.state or (FeedState.ACTIVE if page.posts else None)
    if not (state or page.source or page.title or page.notes is not None):
        return page
    said = {"state": state, "source": page.source, "title": page.title}
    news: dict[str, Any] = {k: None if v == getattr(feed, k) else v for k, v in said.items()}
    return replace(page, **news, notes=None if page.notes == (feed.notes or "") else page.notes)
