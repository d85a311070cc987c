"""Records a batch of requests in one transaction: posts, schedules, policy states and the log."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace

import numpy as np

from nextpoll.arrays import Ints
from nextpoll.polling.memory import Memory, activity_times, posts_per_day, step
from nextpoll.posts import FeedState, Post
from nextpoll.times import HOUR, WEEK
from scrapers.fetching.credentials import redact
from scrapers.fetching.errors import FetchError
from scrapers.fetching.guard import server_of
from scrapers.platforms.adapter import Page, StaleCursorError, TemporaryError, ThrottledError
from scrapers.platforms.registry import Adapters
from scrapers.platforms.web import WebPage
from scrapers.polling.policies import Policies
from scrapers.polling.settings import PollSettings
from scrapers.polling.sifting import Sifted, log_entry, sift
from scrapers.polling.walk import PollWalk
from scrapers.polling.websub import hub_and_topic
from warehouse.database import Connection, storable
from warehouse.datasets import lock_dataset
from warehouse.feeds.profiles import update_feed
from warehouse.feeds.revisions import revise_posts
from warehouse.polling import polls, schedules
from warehouse.polling.polls import LogEntry, PollOutcome
from warehouse.polling.schedules import Watched
from warehouse.polling.subscriptions import want_subscription
from warehouse.posts import store_posts

_TRIES_AT_AN_OLDER_PAGE = 3
_FLEETING_ERRORS = (TemporaryError, FetchError, StaleCursorError)


@dataclass(frozen=True, slots=True)
class Attempt:
    """One request of a walk, and its ``result``: None if it could not be sent."""

    feed_key: int
    walk: PollWalk
    result: Page | Exception | None
    at: int
    # The walk's first page is from an earlier run, so the feed stays due when it has ended.
    resumed: bool = False


@dataclass
class Recorded:
    """``onward`` holds the walks that go on, by feed."""

    onward: dict[int, PollWalk] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)


class PollRecorder:
    """Leaves its attempts as they are, so that a transaction that failed can be repeated."""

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
        self._to_store: dict[int, Sequence[Post]] = {}
        self._ended: list[Watched] = []
        self._stepped: dict[int, Memory] = {}
        self._requests: Counter[str] = Counter()
        self._covered_seconds: Counter[str] = Counter()

    def record(self, holder: str, attempts: Sequence[Attempt]) -> Recorded:
        connection = self._connection
        lock_dataset(connection, self._dataset)
        loaded = schedules.load(connection, [attempt.feed_key for attempt in attempts])
        # A feed that was deleted, or given to another poller while we were silent, is not ours.
        feeds = {key: feed for key, feed in loaded.items() if feed.schedule.holder == holder}
        attempts = [attempt for attempt in attempts if attempt.feed_key in feeds]
        self._counts = polls.post_counts(connection, feeds)
        stored = polls.load_memories(connection, feeds)
        self._memories = {key: Memory(**memory) for key, memory in stored.items()}
        self._newest_key = polls.newest_post_key(connection)
        budgets = polls.load_budgets(connection, self._dataset)
        platforms = {feed.schedule.platform for feed in feeds.values()}
        self._budgets = {name: self._policies.budget(name, budgets.get(name)) for name in platforms}

        for attempt in attempts:
            self._take(feeds[attempt.feed_key], attempt)

        if self._to_store:
            store_posts(connection, self._dataset, self._to_store, max(a.at for a in attempts))
            self._newest_key = polls.newest_post_key(connection)
        for feed in self._ended:
            feed.schedule.known_key = self._newest_key
        schedules.save(connection, (feed.schedule for feed in feeds.values()))
        polls.save_memories(connection, {key: asdict(m) for key, m in self._stepped.items()})
        polls.log_polls(connection, self._log)
        self._save_budgets()
        return self._recorded

    def _save_budgets(self) -> None:
        for platform, budget in self._budgets.items():
            if self._settings.hold_budget:
                size, _ = self._policies.sizes.get(platform, (1, 1))
                budget.book(self._requests[platform], self._covered_seconds[platform], size)
            polls.save_budget(self._connection, self._dataset, platform, budget)

    def _take(self, feed: Watched, attempt: Attempt) -> None:
        walk, schedule = replace(attempt.walk), feed.schedule
        covered_until = max(schedule.planned_at or 0, attempt.at)
        if isinstance(attempt.result, Page):
            self._take_page(feed, attempt, walk, attempt.result)
        elif attempt.result is not None:
            self._take_error(feed, attempt, walk, attempt.result)
        # A poll that the user or a hub brought forward is not the policy's spending.
        if attempt.result is not None and covered_until == attempt.at:
            self._requests[schedule.platform] += 1
        extension = max(schedule.planned_at or 0, attempt.at) - covered_until
        self._covered_seconds[schedule.platform] += extension
        if schedule.feed_key not in self._recorded.onward:
            schedule.holder = None
        if feed.state not in schedules.POLLED_STATES:
            schedule.next_poll_at = None

    def _take_page(self, feed: Watched, attempt: Attempt, walk: PollWalk, page: Page) -> None:
        schedule, key = feed.schedule, feed.schedule.feed_key
        adapter = self._adapters.get(schedule.platform, feed.base_url)
        if self._counts[key] and page.posts:
            sifted = sift(self._connection, key, adapter, page.posts)
        else:
            distinct = list({post.post_id: post for post in page.posts}.values())
            sifted = Sifted(distinct, distinct, {})
        if not walk.pages:
            self._begin(feed, attempt.at, walk, page, bool(sifted.new))
        walk.since_id = walk.since_id or page.since_id
        outcome = PollOutcome.PAGED if walk.pages else PollOutcome.POLLED
        self._log.append(log_entry(schedule, attempt.at, outcome, sifted.new))
        self._recorded.counts.update(requests=1, new_posts=len(sifted.new))
        self._update_feed(feed, page)

        known = {post_id for post_id, stored in sifted.keys.items() if stored <= walk.known_key}
        since_known = sifted.keys.keys() - known
        if pushed := [post for post in sifted.posts if post.post_id in since_known]:
            # A push may have held less of a post than its source does.
            revise_posts(self._connection, self._dataset, key, pushed, redate=False)
        counted = [post for post in sifted.posts if post.reactions and post.post_id in sifted.keys]
        if sifted.new or counted:
            # Oldest first, for those who read posts in the order of their arrival.
            self._to_store[key] = sorted(sifted.new, key=lambda p: p.published_at or 0) + counted

        if walk.read(adapter, replace(page, posts=sifted.posts), known, self._settings.max_pages):
            schedule.walk, schedule.failures = walk.saved(), 0
            self._recorded.onward[key] = walk
        else:
            reason = "paging met no known post" if page.next else "the source keeps no older posts"
            self._end(feed, attempt, walk, sifted.new, reason)

    def _begin(self, feed: Watched, now: int, walk: PollWalk, page: Page, has_news: bool) -> None:
        schedule = feed.schedule
        if schedule.known_key is None:
            schedule.known_key = self._newest_key
        memory = self._memories.get(schedule.feed_key)
        times = memory.recent if memory else self._all_times(schedule.feed_key, [], now)
        walk.known_key, walk.was_empty = schedule.known_key, not self._counts[schedule.feed_key]
        walk.known_until = int(times[-1]) if len(times) else schedule.succeeded_at
        walk.etag, walk.last_modified = schedule.etag, schedule.last_modified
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

    def _update_feed(self, feed: Watched, page: Page) -> None:
        state = page.state or (FeedState.ACTIVE if page.posts else None)
        changes = (page.source, feed.source), (page.title, feed.title), (state, feed.state)
        if any(new and new != old for new, old in changes):
            update_feed(self._connection, feed.schedule.feed_key, state, page.source, page.title)
        if state and feed.state != FeedState.PAUSED:
            feed.state = state
        if page.source and isinstance(page, WebPage):
            feed.schedule.server = server_of(page.source)

    def _take_error(
        self, feed: Watched, attempt: Attempt, walk: PollWalk, error: Exception
    ) -> None:
        schedule, now = feed.schedule, attempt.at
        message = storable(redact(str(error))) or ""
        self._log.append(log_entry(schedule, now, PollOutcome.FAILED))
        self._recorded.counts.update(requests=1)
        until = None
        has_tries = schedule.failures + 1 < _TRIES_AT_AN_OLDER_PAGE
        keeps_trying = has_tries and isinstance(error, _FLEETING_ERRORS) and not walk.connected
        if isinstance(error, ThrottledError):
            until = math.ceil(min(error.until, now + WEEK))
        elif walk.last_post_id and not keeps_trying:
            self._end(feed, attempt, walk, [], f"an older page failed: {message}")
            return
        if isinstance(error, StaleCursorError) or not walk.last_post_id:
            schedule.walk = None
        schedule.polled_at = now
        schedule.plan_after_failure(now, message, until)
        self._recorded.counts.update(failed=1)
        self._recorded.warnings.append(f"{feed.feed_id}: {message.rstrip('.')}.")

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
        schedule.plan_after_success(now, self._step(feed, new, now), int(fresh), int(safety_net))
        if feed.state != FeedState.ACTIVE:
            schedule.plan(now + WEEK, f"the account is {feed.state}, and is asked once a week")
        elif attempt.resumed:
            schedule.next_poll_at = was_due
        self._ended.append(feed)
        self._recorded.counts.update(polled=not attempt.resumed)

    def _step(self, feed: Watched, new: Sequence[Post], now: int) -> int:
        schedule, key = feed.schedule, feed.schedule.feed_key
        policy = self._policies.of(feed, self._budgets[schedule.platform])
        memory = self._memories.get(key)
        memory = memory if memory and memory.suits(policy) else None
        if memory and memory.post_count == self._counts[key]:
            news = activity_times(((post.published_at, now) for post in new), None)
            times = np.sort(np.concatenate([memory.recent, news]))
        else:
            times = self._all_times(key, new, now)
        count = self._counts[key] + len(new)
        seconds, self._stepped[key] = step(policy, memory, times, count, now, schedule.weight)
        schedule.policy, schedule.posts_per_day = policy.name, posts_per_day(times, now)
        return seconds

    def _all_times(self, key: int, new: Sequence[Post], now: int) -> Ints:
        posts = polls.post_times(self._connection, key) if self._counts[key] else []
        posts += [(post.published_at, now) for post in new]
        return activity_times(posts, min((seen for _, seen in posts), default=None))
