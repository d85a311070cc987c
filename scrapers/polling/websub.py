"""The WebSub subscriber's side: which hub to ask, and what to make of its calls."""

import hashlib
import hmac
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from urllib.parse import urlencode

from nextpoll.errors import NextpollError
from nextpoll.feeds.feed import Feed
from nextpoll.feeds.markup import UnreadableError
from nextpoll.feeds.parsing import parse_feed
from nextpoll.posts import Post
from nextpoll.settings import PollSettings
from nextpoll.times import DAY, MINUTE
from scrapers.platforms.adapter import Page
from scrapers.platforms.ingest import Ingest
from scrapers.platforms.registry import Adapters
from scrapers.platforms.web import WebPage
from warehouse.errors import UnstorableError
from warehouse.polling import schedules, subscriptions
from warehouse.polling.polls import LogEntry, PollOutcome, log_polls
from warehouse.polling.schedules import Watched
from warehouse.polling.subscriptions import Subscription
from warehouse.workspace import Workspace

SECRET_VARIABLE = "NEXTPOLL_WEBSUB_SECRET"
CALLBACK_PATH = "/websub"

_LEASE_ASKED = 10 * DAY
_LEASE_RANGE = (MINUTE, 30 * DAY)
_DIGESTS = ("sha1", "sha256", "sha384", "sha512")
_VIDEO = "yt:video:"


def hub_and_topic(settings: PollSettings, feed: Watched, page: Page) -> tuple[str, str] | None:
    # A hub would need the feed's secret, and could repeat it where nothing takes it out.
    if not settings.callback_url or feed.secrets:
        return None
    if isinstance(page, WebPage) and page.hub_url and page.topic_url:
        return page.hub_url, page.topic_url
    if feed.schedule.platform == "youtube":
        channel_id = feed.source.partition("/")[0]
        return settings.youtube_hub, settings.youtube_topic.replace("{channel_id}", channel_id)
    return None


def master_secret() -> str:
    if secret := os.environ.get(SECRET_VARIABLE, "").strip():
        return secret
    raise NextpollError(
        f"Push needs a secret for its signatures. Set {SECRET_VARIABLE} to the same long random "
        "text for 'poll' and 'serve', or remove callback_url from nextpoll.toml."
    )


def subscription_form(settings: PollSettings, subscription: Subscription) -> str:
    callback = f"{(settings.callback_url or '').rstrip('/')}{CALLBACK_PATH}/{subscription.token}"
    return urlencode(
        {
            "hub.mode": "subscribe",
            "hub.topic": subscription.topic_url,
            "hub.callback": callback,
            "hub.lease_seconds": _LEASE_ASKED,
            "hub.secret": _secret_of(subscription),
        }
    )


def verify(workspace: Workspace, token: str, query: Mapping[str, str], now: int) -> str | None:
    """Return the answer to a hub's GET, or None if it is about nothing that we requested."""
    mode, challenge = query.get("hub.mode"), query.get("hub.challenge")
    with workspace.database.read() as connection:
        subscription = subscriptions.subscription_by_token(connection, token)
    if not subscription or query.get("hub.topic") != subscription.topic_url:
        return None
    with workspace.database.write() as connection:
        if mode == "denied":
            reason = f"the hub denied it: {query.get('hub.reason', 'no reason given')[:200]!r}"
            subscriptions.note_denial(connection, subscription, reason, now)
            return ""
        if mode != "subscribe" or not (
            challenge and subscription.unanswered and subscription.wanted
        ):
            return None
        lease = query.get("hub.lease_seconds", "")
        seconds = int(lease[:12]) if lease.isdecimal() else DAY
        shortest, longest = _LEASE_RANGE
        subscriptions.note_lease(
            connection, subscription, min(max(seconds, shortest), longest), now
        )
    return challenge


def deliver(
    workspace: Workspace, token: str, body: bytes, headers: Mapping[str, str], now: int
) -> bool:
    """Store a hub's POST if it is signed rightly. False if the subscription is not wanted."""
    with workspace.database.read() as connection:
        subscription = subscriptions.subscription_by_token(connection, token)
    if not subscription or not subscription.wanted:
        return False
    if not _is_signed(subscription, body, headers.get("x-hub-signature", "")):
        return True  # Answered like a good one, so that guessing teaches nothing.
    try:
        pushed = parse_feed(body, subscription.topic_url, headers.get("content-type", ""))
    except UnreadableError:
        pushed = Feed([])
    try:
        _store(workspace, subscription, pushed, now)
    except UnstorableError:  # The hub would repeat it for ever. As a ping, it brings on a poll.
        _store(workspace, subscription, Feed([]), now)
    return True


def _store(workspace: Workspace, subscription: Subscription, pushed: Feed, now: int) -> None:
    key, dataset = subscription.feed_key, subscription.dataset
    posts: Sequence[Post] = pushed.entries
    deleted = pushed.deleted_ids
    # This waits for no outage: a hub that gets an error delivers again.
    with workspace.database.write() as connection, Ingest(connection, dataset, now) as ingest:
        for feed in schedules.load(connection, [key]).values():
            if not (posts or deleted):  # Some hubs only ping.
                schedules.poll_by(connection, key, now, "its hub said that it has changed")
            if feed.schedule.platform == "youtube":
                videos = (post for post in posts if post.post_id.startswith(_VIDEO))
                posts = [
                    replace(post, post_id=post.post_id.removeprefix(_VIDEO)) for post in videos
                ]
                deleted = [name.removeprefix(_VIDEO) for name in deleted]
            adapter = Adapters(workspace).get(feed.schedule.platform, feed.base_url)
            new = ingest.store_page(key, adapter, Page(posts=posts, withdrawn=deleted)).new
            log_polls(connection, [LogEntry.of(feed.schedule, now, PollOutcome.PUSHED, new)])


def _secret_of(subscription: Subscription) -> str:
    return hmac.new(
        master_secret().encode(), subscription.token.encode(), hashlib.sha256
    ).hexdigest()


def _is_signed(subscription: Subscription, body: bytes, signature: str) -> bool:
    method, _, given = signature.strip().lower().partition("=")
    if method not in _DIGESTS:
        return False
    right = hmac.new(_secret_of(subscription).encode(), body, method).hexdigest()
    return hmac.compare_digest(right.encode(), given.encode())
