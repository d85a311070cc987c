"""Plans, within one transaction, for the feeds that probes or a stream may watch."""

from collections.abc import Collection, Sequence

from nextpoll.polling.ways import ProbeGroup, Way
from nextpoll.posts import FeedState, Post
from nextpoll.scheduling.batches.batching import Batching
from nextpoll.scheduling.batches.live import Group, Watch, next_minute
from nextpoll.scheduling.batches.replay import takes_batches
from nextpoll.scheduling.memory import Memory
from nextpoll.times import DAY, HOUR, WEEK
from scrapers.platforms.registry import Adapters
from scrapers.polling.policies import Policies
from scrapers.polling.stepping import Step, Steps
from warehouse.database import Connection
from warehouse.polling import probes, streams
from warehouse.polling.probes import StoredWatch
from warehouse.polling.schedules import Watched

# A look that comes later than planned earns budget for this long, so downtime saves up no burst.
_CREDITED_LATENESS = HOUR


class Watching:
    """Holds the dataset's groups and some feeds' watches, until ``save``. Lock the dataset first.

    A probed feed's next fetch may be days off or a second, so such feeds earn budget for the time
    since their last look, and not for the time that a plan covers.
    """

    def __init__(
        self,
        connection: Connection,
        dataset: str,
        adapters: Adapters,
        policies: Policies,
        steps: Steps,
        feed_keys: Collection[int],
        now: int,
    ) -> None:
        self._connection, self._adapters = connection, adapters
        self._policies, self._steps = policies, steps
        found = probes.load_groups(connection, dataset)
        self.groups = {(group.platform, group.base_url): group for group in found}
        self._streamed = streams.live_platforms(connection, dataset, now)
        self._watches = probes.load_watches(connection, feed_keys) if found else {}
        self._deciding: dict[int, tuple[ProbeGroup, Group]] = {}
        self._changed: dict[int, StoredWatch] = {}

    def way_of(self, feed: Watched) -> Way | None:
        """Return how the feed has been watched until now, if by a stream or by probes."""
        if feed.schedule.platform in self._streamed and feed.state == FeedState.ACTIVE:
            return Way.STREAMED
        stored = self._watches.get(feed.schedule.feed_key)
        return Way.PROBED if stored and stored.watch["ripe_seconds"] else None

    def keeps_accounts_of(self, feed: Watched) -> bool:
        return self._group_of(feed) is not None

    def looked_at(self, feed: Watched) -> float | None:
        stored = self._watches.get(feed.schedule.feed_key)
        return stored.watch["looked_at"] if stored else None

    def after_fetch(self, feed: Watched, step: Step, new: Sequence[Post], now: int) -> None:
        """Let probes watch a feed whose next poll has just been planned, if that pays."""
        schedule, key = feed.schedule, feed.schedule.feed_key
        if not (group := self._group_of(feed)):
            return
        stored = self._watches.get(key) or StoredWatch(group.key, 0, Watch())
        stored.group_key, self._changed[key] = group.key, stored
        is_streamed = self.way_of(feed) is Way.STREAMED
        if not is_streamed:
            self._earn(feed, group, stored.watch, now)
        if step.is_first:
            stored.watch = Watch()
        watch = stored.watch
        policy = self._policies.of(feed)
        if (
            is_streamed
            or feed.state != FeedState.ACTIVE
            or schedule.fixed_policy
            or schedule.fixed_seconds
            or max(schedule.pushed_until, stored.unlisted_until, group.given_up_until) > now
            or not (takes_batches(policy) and step.memory.suits(policy))
        ):
            stored.watch = Watch()
            stored.watch["looked_at"], stored.watch["fetch_at"] = now, schedule.planned_at or now
            return
        probed = probes.count_probed(self._connection, group.key, self._batching(group).size)
        counts_reposts = self._adapters.of(feed).counts_reposts
        counted = sum(counts_reposts or not post.repost_of for post in new)
        self._decider(feed, group).fetched(
            watch, step.memory, now, step.found, counted, step.seconds, schedule.weight, probed
        )
        if watch["ripe_seconds"]:
            watch["most_blind_seconds"] = min(watch["most_blind_seconds"], schedule.longest_seconds)
            watch["fetch_at"] = min(watch["fetch_at"], now + schedule.longest_seconds)
            self._plan(feed, watch, now, now)
            if not group.failures or group.next_probe_at is None:
                group.next_probe_at = min(group.next_probe_at or now + DAY, next_minute(now))

    def after_probe(self, feed: Watched, memory: Memory, count: int, now: int, due_by: int) -> bool:
        """Take what a probe said of a feed, and say whether that has changed its schedule."""
        key, group = feed.schedule.feed_key, self._group_of(feed)
        assert group, "The caller has found it."
        watch = self._changed.setdefault(key, self._watches[key]).watch
        self._earn(feed, group, watch, now)
        before = watch["fetch_at"]
        self._decider(feed, group).probed(watch, memory, now, count)
        if watch["fetch_at"] != before:
            self._plan(feed, watch, now, due_by)
        return watch["fetch_at"] != before

    def take_out(self, feed: Watched, now: int, reason: str, is_unlisted: bool = False) -> None:
        """Fetch a feed of which a probe could not tell. One that it left out is polled a while."""
        feed.schedule.plan(now, reason)
        if is_unlisted:
            key = feed.schedule.feed_key
            self._changed.setdefault(key, self._watches[key]).unlisted_until = now + WEEK

    def save(self, *more: ProbeGroup) -> None:
        for group, decider in self._deciding.values():
            group.judged, group.missed, group.judged_at = decider.evidence
        changed = {group.key: group for group, _ in self._deciding.values()}
        probes.save_groups(self._connection, (changed | {g.key: g for g in more}).values())
        probes.save_watches(self._connection, self._changed)

    def _group_of(self, feed: Watched) -> ProbeGroup | None:
        return self.groups.get((feed.schedule.platform, feed.base_url or ""))

    def _batching(self, group: ProbeGroup) -> Batching:
        return self._policies.batching(group.platform) or Batching(1)

    def _decider(self, feed: Watched, group: ProbeGroup) -> Group:
        if group.key not in self._deciding:
            batching = self._batching(group)
            evidence = (group.judged, group.missed, group.judged_at)
            price = self._steps.price(group.platform)
            decider = Group(self._policies.of(feed), batching, group.members, price, evidence)
            self._deciding[group.key] = group, decider
        return self._deciding[group.key][1]

    def _earn(self, feed: Watched, group: ProbeGroup, watch: Watch, now: int) -> None:
        platform, looked_at = feed.schedule.platform, watch["looked_at"]
        if not looked_at:  # A first poll is paid for, as a replay's set-up poll is.
            seconds = DAY / self._steps.budget(platform)
        else:
            # A probe that cannot be filled waits until its few feeds are worth a whole one.
            unfilled = max(self._batching(group).size / group.members, 1) ** 0.5
            planned = 2 * unfilled * watch["ripe_seconds"] or watch["fetch_at"] - looked_at
            seconds = max(min(now - looked_at, planned + _CREDITED_LATENESS), 0)
        self._steps.book(platform, 0, int(seconds))

    def _plan(self, feed: Watched, watch: Watch, now: int, due_by: int) -> None:
        at, reason = int(watch["fetch_at"]), "probes watch it, and this poll checks on them"
        if watch["waiting"]:
            reason = "a probe has shown that it has changed"
        # A change belongs to the round that found it, so that 'poll --once' fetches it too.
        feed.schedule.plan(due_by if at <= now + 1 else at, reason)
