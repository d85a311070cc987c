"""Stores a page and moves its task on, in one transaction: a kill loses both or neither."""

from dataclasses import dataclass, replace

from nextpoll.posts import FeedState
from nextpoll.times import MINUTE
from scrapers.collection.plans import follow_ups
from scrapers.collection.walks import MAX_RESTARTS, ListingWalk
from scrapers.fetching.errors import FetchError
from scrapers.platforms.adapter import (
    Adapter,
    CallError,
    Kind,
    Page,
    StaleCursorError,
    TemporaryError,
    ThrottledError,
)
from scrapers.platforms.ingest import Ingest
from warehouse.collection import tasks
from warehouse.collection.histories import feed_id_at
from warehouse.collection.raw_responses import RawResponse, keep_response
from warehouse.collection.searches import store_hits
from warehouse.collection.tasks import Task, TaskLane, TaskState
from warehouse.database import Connection
from warehouse.datasets import lock_dataset
from warehouse.posts import newest_post_key, post_keys

# The waits after the first, second... failure in a row. After the last, the task has failed.
RETRY_SECONDS = (0.25, 0.5, 1, 2, 4, 8, 8)


@dataclass(frozen=True, slots=True)
class TaskAnswer:
    """What came of one call of a task's walk, and when."""

    lane: TaskLane
    adapter: Adapter
    task: Task
    walk: ListingWalk
    outcome: Page | CallError | FetchError
    raw: RawResponse | None
    at: float


@dataclass(frozen=True, slots=True)
class TaskProgress:
    """How an answer moved its task on. ``failure`` is a warning, if the task was given up."""

    is_page: bool = False
    is_finished: bool = False
    failure: str | None = None
    # What a search has to say of itself. A feed's notes are in its status.
    remark: str | None = None


def record_answer(connection: Connection, holder: str, answer: TaskAnswer) -> TaskProgress:
    """Store an answer and end the task's lease, unless the task has passed to another worker."""
    lock_dataset(connection, answer.lane.dataset)
    if not tasks.is_held(connection, answer.task.key, holder):
        return TaskProgress()
    if answer.raw:
        keep_response(connection, answer.lane.dataset, answer.raw)
    if isinstance(answer.outcome, Page):
        return _advance(connection, holder, answer, answer.outcome)
    return _retry(connection, holder, answer, answer.outcome)


def _advance(connection: Connection, holder: str, answer: TaskAnswer, page: Page) -> TaskProgress:
    store = _store_hits if answer.walk.call.kind is Kind.SEARCH else _store_feed_page
    walk, goes_on = store(connection, answer, page)
    task = replace(answer.task, walk=walk.to_json(), attempts=0, due_at=0)
    if goes_on and walk.is_endless:
        why = f"it has not ended after {walk.pages:,} pages"
        return replace(_fail(connection, holder, replace(answer, task=task), why), is_page=True)
    if goes_on:
        tasks.hand_back(connection, task, holder, kind=walk.call.kind.value)
    elif walk.start.kind in (Kind.SEARCH, Kind.TIMELINE):  # The next run builds on these.
        tasks.hand_back(connection, replace(task, state=TaskState.DONE.value), holder)
    else:
        tasks.remove_tasks(connection, [task.key])
    remark = page.notes if answer.walk.call.kind is Kind.SEARCH else None
    return TaskProgress(is_page=True, is_finished=not goes_on, remark=remark)


def _retry(
    connection: Connection, holder: str, answer: TaskAnswer, error: CallError | FetchError
) -> TaskProgress:
    task, walk = answer.task, answer.walk
    if isinstance(error, StaleCursorError) and walk.restarts < MAX_RESTARTS:
        task = replace(task, walk=walk.restarted().to_json())
        tasks.hand_back(connection, task, holder, str(error), walk.start.kind.value)
        return TaskProgress()
    may_pass = (
        error.transient if isinstance(error, FetchError) else isinstance(error, TemporaryError)
    )
    retries = len(RETRY_SECONDS) if may_pass else 0
    asked = error.until - answer.at if isinstance(error, ThrottledError) else 0
    if asked > RETRY_SECONDS[-1] and answer.adapter.quota_scope(walk.call) is None:
        retries = 1  # Some web servers turn every robot away like this.
    if task.attempts >= retries:
        return _fail(connection, holder, answer, str(error))
    # A longer wait is for the gate and the ledger to keep, which notice a wrong clock.
    due_at = answer.at + max(RETRY_SECONDS[task.attempts], asked if asked <= MINUTE else 0)
    task = replace(task, attempts=task.attempts + 1, due_at=due_at)
    tasks.hand_back(connection, task, holder, str(error))
    return TaskProgress()


def _fail(connection: Connection, holder: str, answer: TaskAnswer, why: str) -> TaskProgress:
    task = replace(answer.task, state=TaskState.FAILED.value, due_at=answer.at)
    tasks.hand_back(connection, task, holder, why)
    if task.feed_key is None:
        what = f"the search for {answer.walk.keyword!r}"
    else:
        what = f"the {answer.walk.call.kind} of {feed_id_at(connection, task.feed_key)}"
    return TaskProgress(failure=f"Gave up on {what} for this run: {why.rstrip('.')}.")


def _store_hits(connection: Connection, answer: TaskAnswer, page: Page) -> tuple[ListingWalk, bool]:
    lane, walk, now = answer.lane, answer.walk, int(answer.at)
    found, keyword = page.profiles[: walk.call.wanted], walk.keyword or walk.call.subject
    where = (lane.dataset, lane.platform, lane.server)
    store_hits(connection, *where, keyword, found, walk.found + 1, now)
    return walk.after(page)


def _store_feed_page(
    connection: Connection, answer: TaskAnswer, page: Page
) -> tuple[ListingWalk, bool]:
    """Store a page, and return the walk past it and whether that goes on."""
    lane, adapter, walk, now = answer.lane, answer.adapter, answer.walk, int(answer.at)
    feed_key, call = answer.task.feed_key, walk.call
    assert feed_key is not None
    with Ingest(connection, lane.dataset, now) as ingest:
        is_newest = call.kind is Kind.TIMELINE and not (call.cursor or call.since_id)
        stored = ingest.store_page(feed_key, adapter, page, call, 0, is_newest=is_newest)
    page = stored.page
    if page.state not in (None, FeedState.ACTIVE) and not page.posts:
        return replace(walk, since_id=walk.start.since_id), False

    # The page may have been cut short, and the posts beyond the cut are not ours.
    ours = post_keys(connection, feed_key, {each.post_id or "" for each in page.interactions})
    page = replace(page, interactions=[c for c in page.interactions if c.post_id in ours])
    tasks.add_tasks(connection, ((lane, each) for each in follow_ups(feed_key, walk, page)))

    walked, goes_on = walk.after(page)
    if goes_on and walk.known_key and call.kind is Kind.TIMELINE:
        # Not "stored", as the poller or this very walk may have stored posts above a gap.
        new = len(page.posts) - len(stored.known(walk.known_key))
        goes_on = not adapter.caught_up(call, len(page.posts), new)
    return (walked if goes_on else replace(walked, known_key=newest_post_key(connection))), goes_on
