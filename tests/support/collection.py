"""Drives the queue in the test's own process, on a clock that jumps instead of waiting."""

import asyncio

import sqlalchemy as sa

from nextpoll.collection.accounts import Profile
from scrapers.collection.plans import COLLECT, queue_histories
from scrapers.collection.settings import QueueArguments
from scrapers.collection.worker import QueueSpider
from scrapers.platforms.registry import Adapters
from tests.support.spiders import run_here
from warehouse.feeds.profiles import watch_profile
from warehouse.hosts import allow_hosts


def sign_in(monkeypatch, double):
    for variable, secret in double.environment.items():
        monkeypatch.setenv(variable, secret)


def watch(workspace, double, accounts=None, dataset="default"):
    """Add the double's accounts as feeds, without a request. Returns the feeds' keys."""
    with workspace.database.write() as connection:
        allow_hosts(connection, dataset, ["127.0.0.1"])
        prefix = f"{double.host}/" if double.platform == "mastodon" else ""
        sources = map(double.source, double.accounts if accounts is None else accounts)
        return [
            watch_profile(connection, dataset, double.platform, double.url, profile, 0)
            for profile in (Profile(prefix + source, source) for source in sources)
        ]


def work(workspace, clock, job=COLLECT, messages=None, **arguments):
    class Hurried(QueueSpider):
        def clock(self):
            return clock()

        async def sleep(self, seconds):
            clock.now += max(0, seconds)
            await asyncio.sleep(0)

    given = QueueArguments(dataset="default", job=job, delay=0, **arguments)
    return run_here(workspace, Hurried, given, messages)


def collect(workspace, clock, max_posts=None, interactions=0, rescan=False, **arguments):
    with workspace.database.write() as connection:
        queue_histories(connection, "default", Adapters(workspace), max_posts, interactions, rescan)
    return work(workspace, clock, **arguments)


def rows(workspace, query):
    with workspace.database.read() as connection:
        return [tuple(row) for row in connection.execute(sa.text(query))]


def column(workspace, query):
    return [value for (value,) in rows(workspace, query)]


def stored_ids(workspace):
    return sorted(column(workspace, "SELECT post_id FROM posts"))


def served_ids(double):
    active = (account for account in double.accounts if account.state == "active")
    return sorted(post_id for account in active for post_id in double.post_ids(account))
