"""Records a probe in one transaction: its posts, its feeds' watches and schedules, and the log."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from nextpoll.polling.ways import ProbeGroup, Way
from nextpoll.posts import FeedState, Post
from nextpoll.scheduling.batches.replay import takes_batches
from nextpoll.times import MINUTE, iso
from scrapers.fetching.errors import FetchError
from scrapers.platforms.adapter import Page
from scrapers.platforms.ingest import Ingest
from scrapers.platforms.registry import Adapters
from scrapers.polling.policies import Policies
from scrapers.polling.recording import FLEETING_ERRORS, Recorded
from scrapers.polling.stepping import Steps
from scrapers.polling.watching import Watching
from warehouse.database import Connection, storable
from warehouse.polling import polls, probes, schedules
from warehouse.polling.polls import LogEntry, PollOutcome
from warehouse.polling.probes import ProbeCandidate
from warehouse.polling.schedules import Watched

# The user may raise a cap meanwhile, so we look again this soon.
_LONGEST_WAIT = 10 * MINUTE


@dataclass
class ProbeAnswer:
    """What the pages of a probe said, by source. It ``is_whole`` if the last of them was read."""

    group: ProbeGroup
    feeds: Sequence[ProbeCandidate]
    sent_at: int
    due_by: int
    requests: int = 0
    post_counts: dict[str, int] = field(default_factory=dict)
    delivered: dict[str, list[Post]] = field(default_factory=dict)
    is_whole: bool = False
    # Why it ended early: an error of this type, or a limit that holds until that time.
    problem: str | None = None
    error: type[Exception] | None = None
    wait_until: float | None = None

    def take(self, page: Page) -> None:
        self.post_counts |= page.post_counts
        for source, posts in page.delivered.items():
            self.delivered.setdefault(source, []).extend(posts)


class ProbeRecorder:
    """Records one answer. It leaves the answer unchanged, so that it can be repeated."""

    def __init__(
        self, connection: Connection, dataset: str, adapters: Adapters, policies: Policies
    ) -> None:
        self._connection, self._dataset = connection, dataset
        self._adapters, self._policies = adapters, policies
        self._recorded = Recorded()
        self._log: list[LogEntry] = []

    def record(self, answer: ProbeAnswer, now: int) -> Recorded:
        connection, dataset = self._connection, self._dataset
        with Ingest(connection, dataset, now) as self._ingest:
            feeds = schedules.load(connection, [feed.feed_key for feed in answer.feeds])
            self._steps = steps = Steps(connection, dataset, self._policies, feeds)
            self._watching = watching = Watching(
                connection, dataset, self._adapters, self._policies, steps, feeds, now
            )
            group = watching.groups.get((answer.group.platform, answer.group.base_url))
            if not (group and feeds):
                return self._recorded
            self._count_requests(answer, next(iter(feeds.values())), now)
            changed = [
                feed.schedule
                for asked in answer.feeds
                if (feed := feeds.get(asked.feed_key)) and self._take(feed, asked, answer, now)
            ]
        schedules.save(connection, changed)
        gives_up = self._judge_group(group, answer, now)
        watching.save(group)
        if gives_up:
            probes.poll_instead(connection, group.key, answer.due_by, "probes have failed")
        steps.save()
        self._recorded.warnings += steps.warnings
        polls.log_polls(connection, self._log)
        return self._recorded

    def _count_requests(self, answer: ProbeAnswer, first: Watched, now: int) -> None:
        """Log each request under the probe's first feed."""
        outcomes = [PollOutcome.PROBED] * answer.requests
        if answer.error and outcomes:
            outcomes[-1] = PollOutcome.FAILED
        self._log += [LogEntry.of(first.schedule, now, each, way=Way.PROBED) for each in outcomes]
        self._recorded.counts.update(requests=answer.requests, probes=answer.requests)
        if not (answer.error and issubclass(answer.error, FetchError)):  # It may be an outage.
            self._steps.book(answer.group.platform, answer.requests, 0)

    def _judge_group(self, group: ProbeGroup, answer: ProbeAnswer, now: int) -> bool:
        """Note how the probe went, and say whether the group's feeds are to be polled instead."""
        if not answer.problem:
            group.probed_at, group.failures, group.error = now, 0, None
            return False
        problem = storable(answer.problem) or ""
        if answer.wait_until is not None:
            group.next_probe_at = int(max(min(answer.wait_until, now + _LONGEST_WAIT), now + 1))
            group.error = problem
            self._recorded.warnings.append(f"Probes of {group.server} have to wait: {problem}.")
            return False
        may_pass = bool(answer.error and issubclass(answer.error, FLEETING_ERRORS))
        if gives_up := group.note_failure(now, problem, may_pass):
            self._recorded.warnings.append(
                f"Probes of {group.server} fail: {problem}. Its feeds are polled one by one, "
                f"and probes are tried again from {iso(group.given_up_until)}."
            )
        return gives_up

    def _take(self, feed: Watched, asked: ProbeCandidate, answer: ProbeAnswer, now: int) -> bool:
        """Take what the answer says of a feed, and return whether its schedule has changed."""
        schedule, watching = feed.schedule, self._watching
        # A fetch that overlaps the probe settles the matter, or else the next probe does.
        is_untouched = (
            not schedule.holder
            and feed.state == FeedState.ACTIVE
            and (schedule.next_poll_at or 0) > now
            and watching.looked_at(feed) == asked.looked_at
        )
        if not is_untouched:
            return False
        new = self._store(feed, answer.delivered.get(feed.source, ()), now)
        policy, memory = self._policies.of(feed), self._steps.memory_of(feed)
        batching = self._adapters.of(feed).batching
        delivers = bool(batching and batching.delivers)
        is_ready = bool(memory and takes_batches(policy) and memory.suits(policy))
        if new:
            memory = self._steps.take(feed, new, now).memory
            schedule.post_count = (schedule.post_count or 0) + len(new)
        if answer.problem:
            return bool(new)
        if not (answer.is_whole and memory and is_ready):
            watching.take_out(feed, answer.due_by, "a probe could not tell all of it")
        elif not (delivers or feed.source in answer.post_counts):
            watching.take_out(feed, answer.due_by, "a probe's answer left it out", is_unlisted=True)
        else:
            count = len(new) if delivers else answer.post_counts[feed.source]
            has_moved = watching.after_probe(feed, memory, count, answer.sent_at, answer.due_by)
            return has_moved or bool(new)
        return True

    def _store(self, feed: Watched, posts: Sequence[Post], now: int) -> Sequence[Post]:
        if not posts:
            return ()
        schedule, adapter = feed.schedule, self._adapters.of(feed)
        if new := self._ingest.store_page(schedule.feed_key, adapter, Page(posts=posts)).new:
            self._log.append(LogEntry.of(schedule, now, PollOutcome.DELIVERED, new, Way.PROBED))
            self._recorded.counts["new_posts"] += len(new)
        return new
