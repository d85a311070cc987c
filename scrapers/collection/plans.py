"""Puts searches and histories on the queue. Work that an earlier run left is resumed."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from nextpoll.posts import FeedState
from scrapers.collection.walks import ListingWalk
from scrapers.fetching.guard import server_of
from scrapers.platforms.adapter import Adapter, Call, Kind, Page
from scrapers.platforms.api import ApiAdapter
from scrapers.platforms.registry import Adapters
from warehouse.collection import tasks
from warehouse.collection.histories import HistorySource, feed_sources
from warehouse.collection.tasks import NewTask, Task, TaskLane, TaskState
from warehouse.database import Connection
from warehouse.datasets import lock_dataset

SEARCH, COLLECT = "search", "collect"

# Counts complete posts that are stored already. All histories come before any interaction.
_DETAILS, _MAIN, _INTERACTIONS = range(3)
_NOT_COLLECTED = (FeedState.IMPORTED, FeedState.PAUSED)


def search_lane(dataset: str, adapter: ApiAdapter) -> TaskLane:
    return TaskLane(dataset, SEARCH, adapter.platform, adapter.base_url)


def searches_left(
    connection: Connection,
    dataset: str,
    adapter: ApiAdapter,
    keywords: Sequence[str],
    depth: int | None,
    rescan: bool,
) -> list[ListingWalk]:
    """Return the walks that searching for these keywords still needs, as far as each has come."""
    lane = search_lane(dataset, adapter)
    queued = tasks.job_tasks(connection, dataset, SEARCH)
    stored = {task.name: task for where, task in queued if where == lane}
    left = []
    for keyword in keywords:
        if (call := adapter.search(keyword, depth)) is None:
            continue
        task = stored.get(_search_name(keyword))
        walk = ListingWalk.from_json(task.walk) if task else None
        if task is None or walk is None or walk.start != call:
            left.append(ListingWalk(start=call, call=call, keyword=keyword))
        elif task.state != TaskState.DONE:
            left.append(walk)
        elif rescan:
            left.append(ListingWalk(start=call, call=call, keyword=keyword))
    return left


def queue_searches(connection: Connection, lane: TaskLane, walks: Iterable[ListingWalk]) -> None:
    """Make these the lane's open tasks, in this order."""
    lock_dataset(connection, lane.dataset)
    wanted = {_search_name(walk.keyword or ""): walk.to_json() for walk in walks}
    outdated = [
        task.key
        for where, task in tasks.job_tasks(connection, lane.dataset, SEARCH)
        if where == lane
        and (
            task.name in wanted
            if task.state == TaskState.DONE
            else wanted.get(task.name) != task.walk
        )
    ]
    tasks.remove_tasks(connection, outdated)
    tasks.revive(connection, lane, math.inf)
    new = (NewTask(name, None, Kind.SEARCH.value, _MAIN, walk) for name, walk in wanted.items())
    tasks.add_tasks(connection, ((lane, task) for task in new))


def queue_histories(
    connection: Connection,
    dataset: str,
    adapters: Adapters,
    max_posts: int | None,
    interactions: int,
    rescan: bool,
) -> None:
    """Queue each feed that is new, or was collected with other options or in a finished round.

    While a server has tasks waiting, its round is not finished: its feeds that are done stay so.
    """
    lock_dataset(connection, dataset)
    queued = tasks.job_tasks(connection, dataset, COLLECT)
    unfinished = {lane for lane, task in queued if task.state == TaskState.WAITING}
    by_feed: defaultdict[int | None, list[Task]] = defaultdict(list)
    for _, task in queued:
        by_feed[task.feed_key].append(task)

    outdated: list[Task] = []
    new = []
    states = [state.value for state in FeedState if state not in _NOT_COLLECTED]
    for feed in feed_sources(connection, dataset, states):
        adapter = adapters.get(feed.platform, feed.base_url)
        if feed.state != FeedState.ACTIVE and not adapter.has_profiles:
            continue  # An account can come back; a web feed that said 410 does not.
        lane, name = _history_lane(dataset, adapter, feed), str(feed.feed_key)
        own = by_feed.pop(feed.feed_key, [])
        history = next((task for task in own if task.name == name), None)
        last = ListingWalk.from_json(history.walk) if history else None
        start = Call(Kind.TIMELINE, feed.source, wanted=max_posts)
        walk = ListingWalk(start=start, call=start, interactions=interactions)
        if not (history and last) or not _same_options(last, walk):
            outdated += own
        elif history.state == TaskState.WAITING or (
            history.state == TaskState.DONE and lane in unfinished
        ):
            continue
        else:
            outdated.append(history)
            if not rescan:
                since_id = last.since_id if history.state == TaskState.DONE else last.start.since_id
                start = replace(start, since_id=since_id)
                walk = replace(
                    walk, start=start, call=start, known_key=last.known_key, since_id=since_id
                )
        if adapter.has_profiles:
            walk = replace(walk, call=Call(Kind.PROFILE, feed.source))
        new.append((lane, _task(name, feed.feed_key, _MAIN, walk)))

    outdated += [task for own in by_feed.values() for task in own if task.state != TaskState.DONE]
    tasks.remove_tasks(connection, [task.key for task in outdated])
    tasks.add_tasks(connection, new)
    for lane in {lane for lane, task in queued if task.state == TaskState.FAILED}:
        tasks.revive(connection, lane, math.inf)


def follow_ups(feed_key: int, walk: ListingWalk, page: Page) -> list[NewTask]:
    """Return tasks for the counts of a page's posts and, if wanted, for their interactions."""
    calls = [(_DETAILS, call) for call in page.details]
    if walk.interactions:
        calls += [(_INTERACTIONS, replace(c, wanted=walk.interactions)) for c in page.interactions]
    return [
        _task(
            f"{feed_key} {call.kind} {_digest(call.subject)}",
            feed_key,
            priority,
            ListingWalk(start=call, call=call, interactions=walk.interactions),
        )
        for priority, call in calls
    ]


def _task(name: str, feed_key: int, priority: int, walk: ListingWalk) -> NewTask:
    return NewTask(name, feed_key, walk.call.kind.value, priority, walk.to_json())


def _history_lane(dataset: str, adapter: Adapter, feed: HistorySource) -> TaskLane:
    server = adapter.base_url if isinstance(adapter, ApiAdapter) else server_of(feed.source)
    return TaskLane(dataset, COLLECT, feed.platform, server)


def _same_options(one: ListingWalk, other: ListingWalk) -> bool:
    return (one.start.wanted, one.interactions) == (other.start.wanted, other.interactions)


def _search_name(keyword: str) -> str:
    return _digest(keyword.casefold())


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]
