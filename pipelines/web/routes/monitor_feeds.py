"""Feeds: their list, one feed's page, and the forms that change them."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Form, HTTPException, Query, Response
from pydantic import BaseModel, Field

from nextpoll.errors import NextpollError
from nextpoll.feeds.opml import write_opml
from nextpoll.feeds.tags import tags_in
from nextpoll.monitor.charts import time_labels, weekly_rhythm
from nextpoll.plurals import counted
from nextpoll.polling.overrides import schedule_changes
from nextpoll.posts import FeedState
from nextpoll.times import DAY, exact_duration
from pipelines.web.monitor import DatasetVisit, Key, VisitParam, go_to, with_query
from pipelines.web.pages import LARGEST_KEY, PageNumber
from scrapers.fetching.guard import server_of
from warehouse.database import Connection
from warehouse.datasets import lock_dataset
from warehouse.feeds.choices import Choices, apply_choices
from warehouse.feeds.tags import add_tags, remove_tags, tag_names
from warehouse.feeds.web import outlines
from warehouse.monitor import feeds
from warehouse.monitor.feeds import FeedFilter, ListedFeed
from warehouse.monitor.posts import arrival_times, with_stories
from warehouse.polling import overrides
from warehouse.polling.health import read_feed_status
from warehouse.polling.schedules import enrol, poll_all_by
from warehouse.search.found import Found
from warehouse.search.index import open_index
from warehouse.search.matching import any_value, in_range

router = APIRouter(prefix="/datasets/{name}")

_FEEDS_PER_PAGE = 50
_POSTS_LISTED, _POSTS_IN_TIMELINE, _POSTS_IN_RHYTHM = 10, 500, 5000
_NAMES_IN_QUESTION = 20


def _asked(q: str = "", tag: str = "", state: str = "", sort: str = "") -> dict[str, str]:
    if state not in ("", *feeds.STATES) or sort not in ("", *feeds.ORDERS):
        raise NextpollError("That is no state or order of feeds. Choose one on the page.")
    return {"q": q, "tag": tag, "state": state, "sort": sort}


Asked = Annotated[dict[str, str], Depends(_asked)]


def _filter(asked: dict[str, str]) -> FeedFilter:
    return FeedFilter(asked["q"], asked["tag"], asked["state"])


@router.get("/feeds")
def feeds_page(visit: VisitParam, asked: Asked, page: PageNumber = 1) -> Response:
    order, offset = asked["sort"] or "failing", (page - 1) * _FEEDS_PER_PAGE
    with visit.workspace.database.read() as connection:
        tags = tag_names(connection, visit.dataset)
        count, listed = feeds.list_feeds(
            connection, visit.dataset, _filter(asked), order, _FEEDS_PER_PAGE, offset
        )
    values = {"asked": asked, "order": order, "tags": tags, "states": feeds.STATES, "page": page}
    return visit.show("feeds", count=count, feeds=listed, offset=offset, **values)


@router.get("/feeds.opml")
def feeds_as_opml(visit: VisitParam) -> Response:
    with visit.workspace.database.read() as connection:
        document = write_opml(visit.dataset, outlines(connection, visit.dataset).values())
    download = {"Content-Disposition": 'attachment; filename="feeds.opml"'}
    return Response(document, headers=download, media_type="text/x-opml")


class Action(BaseModel):
    """What to do with the feeds in ``key``, or with ``every`` one that passes the list's filter."""

    action: Literal["tag", "untag", "poll", "pause", "resume", "delete"]
    key: list[Annotated[int, Field(ge=0, le=LARGEST_KEY)]] = []
    every: bool = False
    tags: str = ""
    confirmed: bool = False
    # The form was on the page of its one feed.
    stay: bool = False


@router.post("/feeds")
def change_feeds(
    visit: VisitParam, asked: Asked, form: Annotated[Action, Form()], page: PageNumber = 1
) -> Response:
    with visit.workspace.database.read() as connection:
        keys = form.key
        if form.every:
            keys = feeds.filtered_keys(connection, visit.dataset, _filter(asked))
        chosen = feeds.feeds_by_key(connection, visit.dataset, keys)
    listing = with_query(f"{visit.path}/feeds", asked, page=page > 1 and page)
    if not chosen:
        return go_to(listing, "No feed is chosen. Tick some first.", has_failed=True)
    back = f"{visit.path}/feeds/{chosen[0].key}" if form.stay else listing
    if form.action == "delete" and not form.confirmed:
        values = {"count": len(chosen), "named": chosen[:_NAMES_IN_QUESTION], "back": back}
        return visit.show("delete", form=form, asked=asked, **values)
    try:
        if form.action == "delete":
            return go_to(listing, _delete(visit, chosen))
        with visit.workspace.database.write() as connection:
            return go_to(back, _act(connection, visit, form, chosen))
    except NextpollError as error:
        return go_to(back, str(error), has_failed=True)


def _act(
    connection: Connection, visit: DatasetVisit, form: Action, chosen: list[ListedFeed]
) -> str:
    lock_dataset(connection, visit.dataset)
    keys = [feed.key for feed in chosen]
    if form.action in ("tag", "untag"):
        if not (tags := tags_in(form.tags)):
            raise NextpollError("There is no tag in the field. Type one first.")
        if form.action == "tag":
            add_tags(connection, visit.dataset, dict.fromkeys(keys, tags))
        else:
            remove_tags(connection, visit.dataset, keys, tags)
        return f"Changed the tags of {counted(len(keys), 'feed')}."
    if form.action == "poll":
        if not (keys := [feed.key for feed in chosen if feed.next_poll_at is not None]):
            raise NextpollError("Only a feed that is being polled can be polled now. Resume it.")
        poll_all_by(connection, keys, visit.now, "you asked for it")
        done = "Asked for a poll of"
    else:
        state = FeedState.PAUSED if form.action == "pause" else FeedState.ACTIVE
        if not (keys := [feed.key for feed in chosen if feed.state != FeedState.IMPORTED]):
            raise NextpollError("That feed is known only from a file. To poll it, add its address.")
        feeds.set_states(connection, keys, state)
        done = "Paused" if form.action == "pause" else "Resumed"
    enrol(connection, visit.dataset, visit.now, server_of)
    return f"{done} {counted(len(keys), 'feed')}."


def _delete(visit: DatasetVisit, chosen: list[ListedFeed]) -> str:
    from assets.text import text_copies
    from warehouse.feeds.removal import delete_feeds

    names = [feed.feed_id for feed in chosen]
    deleted = delete_feeds(visit.workspace, visit.dataset, names, copies=text_copies())
    return f"Deleted {counted(len(deleted), 'feed')} and {counted(sum(deleted.values()), 'post')}."


def _feed(visit: VisitParam, key: Key) -> ListedFeed:
    with visit.workspace.database.read() as connection:
        if found := feeds.feeds_by_key(connection, visit.dataset, [key]):
            return found[0]
    raise HTTPException(404, "There is no such feed. It may have been deleted.")


Feed = Annotated[ListedFeed, Depends(_feed)]


@dataclass
class FeedSettings:
    title: Annotated[str, Form(max_length=1000)] = ""
    interval: Annotated[str, Form()] = ""
    policy: Annotated[str, Form()] = ""
    weight: Annotated[float, Form()] = 1
    full_text: Annotated[bool, Form()] = False

    @classmethod
    def of(cls, feed: ListedFeed) -> "FeedSettings":
        interval = exact_duration(feed.fixed_seconds) if feed.fixed_seconds else ""
        own = feed.own_title or "", interval, feed.fixed_policy or ""
        return cls(*own, feed.weight or 1, feed.full_text)


@router.get("/feeds/{key}")
def feed_page(
    visit: VisitParam, feed: Feed, days: Annotated[int, Query(ge=1, le=30)] = 3
) -> Response:
    return visit.show("feed", form=FeedSettings.of(feed), **_about(visit, feed, days))


def _about(visit: DatasetVisit, feed: ListedFeed, days: int = 3) -> dict[str, Any]:
    everything = Found.everything(open_index(visit.workspace, visit.dataset))
    its_posts = everything.narrowed(any_value("feed", [feed.key]))
    start, end = visit.now - days * DAY, visit.now + days * DAY // 8
    recent = its_posts.narrowed(in_range("at", start)).values("key", _POSTS_IN_TIMELINE)
    times = its_posts.values("at", _POSTS_IN_RHYTHM)
    with visit.workspace.database.read() as connection:
        polls = feeds.logged_polls(connection, feed.key)
        timed = sum(poll.timed_posts for poll in polls)
        return {
            "feed": feed,
            "facts": read_feed_status(connection, feed.key, visit.now),
            "lag": feeds.learned_lag(connection, feed.key),
            "delay": sum(poll.delay_seconds for poll in polls) / timed if timed else None,
            "errors": feeds.logged_errors(connection, feed.key),
            "shown": with_stories(connection, visit.dataset, its_posts.newest(_POSTS_LISTED)),
            "days": days,
            "polls": [poll for poll in polls if poll.polled_at >= start],
            "arrivals": arrival_times(connection, recent),
            "place": lambda at: round((at - start) / (end - start) * 100, 2),
            "labels": time_labels(start, end),
            "rhythm": weekly_rhythm(times),
            "rhythm_posts": len(times),
        }


@router.post("/feeds/{key}")
def set_feed(visit: VisitParam, feed: Feed, form: Annotated[FeedSettings, Depends()]) -> Response:
    was = FeedSettings.of(feed)
    try:
        interval, policy = form.interval.strip() or None, form.policy.strip() or None
        changes = schedule_changes(interval, policy, form.weight, reset=True)
        with visit.workspace.database.write() as connection:
            lock_dataset(connection, visit.dataset)
            chosen = Choices(title=form.title.strip(), full_text=form.full_text)
            apply_choices(connection, visit.dataset, {feed.key: chosen})
            if (form.interval, form.policy, form.weight) != (was.interval, was.policy, was.weight):
                enrol(connection, visit.dataset, visit.now, server_of)
                overrides.override(connection, feed.key, changes, visit.now)
    except NextpollError as error:
        return visit.show("feed", 400, form=form, error=str(error), **_about(visit, feed))
    return go_to(f"{visit.path}/feeds/{feed.key}", "Saved the feed's settings.")
