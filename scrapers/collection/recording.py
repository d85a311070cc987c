"""Stores a page and moves its task on, in one transaction: a kill loses both or neither."""

from dataclasses import replace

from nextpoll.posts import FeedState
from scrapers.collection.plans import follow_ups
from scrapers.collection.walks import ListingWalk
from scrapers.platforms.adapter import Adapter, Kind, Page
from scrapers.platforms.storing import store_page
from warehouse.collection import tasks
from warehouse.collection.histories import last_post_key
from warehouse.collection.searches import store_hits
from warehouse.collection.tasks import Task, TaskLane
from warehouse.database import Connection
from warehouse.feeds.revisions import revise_posts
from warehouse.posts import post_keys


def record_hits(
    connection: Connection, lane: TaskLane, walk: ListingWalk, page: Page, now: int
) -> tuple[ListingWalk, bool]:
    """Returns the walk past the page, and whether it goes on."""
    found, keyword = page.profiles[: walk.call.wanted], walk.keyword or walk.call.subject
    where = (lane.dataset, lane.platform, lane.server)
    store_hits(connection, *where, keyword, found, walk.found + 1, now)
    return walk.after(page)


def record_feed_page(
    connection: Connection,
    lane: TaskLane,
    task: Task,
    adapter: Adapter,
    walk: ListingWalk,
    page: Page,
    now: int,
) -> tuple[ListingWalk, bool]:
    """Returns the walk past the page, and whether it goes on."""
    feed_key, call = task.feed_key, walk.call
    assert feed_key is not None
    page, new = store_page(connection, lane.dataset, feed_key, adapter, call, page, now)
    if len(new) < len(page.posts):
        revise_posts(connection, lane.dataset, feed_key, page.posts, redate=False)
    if page.state not in (None, FeedState.ACTIVE) and not page.posts:
        return replace(walk, since_id=walk.start.since_id), False

    # The page may have been cut short, and the posts beyond the cut are not ours.
    stored = post_keys(connection, feed_key, {each.post_id or "" for each in page.interactions})
    page = replace(page, interactions=[c for c in page.interactions if c.post_id in stored])
    tasks.add_tasks(connection, ((lane, each) for each in follow_ups(feed_key, walk, page)))

    walked, goes_on = walk.after(page)
    if goes_on and walk.known_key and call.kind is Kind.TIMELINE:
        # Not "stored", as the poller or this very walk may have stored posts above a gap.
        keys = post_keys(connection, feed_key, (post.post_id for post in page.posts)).values()
        goes_on = not adapter.caught_up(call, len(keys), sum(key > walk.known_key for key in keys))
    return (walked if goes_on else replace(walked, known_key=last_post_key(connection))), goes_on
