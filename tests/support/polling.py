"""Drives the real poller in the test's own process, on a clock that the test moves."""

from collections import defaultdict

import sqlalchemy as sa

from nextpoll.times import HOUR, MINUTE
from scrapers.fetching.guard import server_of
from scrapers.polling.poller import Poller
from tests.support.collection import rows
from tests.support.spiders import with_spider
from warehouse.polling import schedules
from warehouse.tables import polling as tables


def with_poller(workspace, clock, work, listens=False):
    async def run(spider):
        async with Poller(spider, "default", clock, listens) as poller:
            await work(poller)
        return poller.counts

    return with_spider(workspace, run, allow_private=[])


def poll(workspace, clock, everything=False):
    """One round. Returns its counts."""

    async def work(poller):
        if everything:
            with workspace.database.write() as connection:
                schedules.make_all_due(connection, "default", int(clock()))
        await poller.poll()

    return with_poller(workspace, clock, work)


def follow(workspace, clock, end, meanwhile=None):
    """Jump from each due time to the next, until ``end``. ``meanwhile`` is called after each."""

    async def work(poller):
        kept_at = clock.now
        while (due := next_due(workspace)) is not None and max(due, clock.now) <= end:
            clock.now = max(clock.now, due)
            if meanwhile:
                meanwhile()
                if clock.now >= kept_at:  # On the real clock, it keeps house twice a minute.
                    kept_at = clock.now + HOUR
                    await poller.keep_house()
            requests = poller.counts["requests"]
            await poller.poll()
            if poller.counts["requests"] == requests and next_due(workspace) == due:
                clock.now += MINUTE  # A quota is used up.

    return with_poller(workspace, clock, work)


def next_due(workspace):
    with workspace.database.read() as connection:
        return connection.exec_driver_sql(
            "SELECT min(at) FROM (SELECT min(next_poll_at) AS at FROM schedules "
            "UNION ALL SELECT min(next_probe_at) FROM probe_groups) AS times"
        ).scalar()


def set_schedule(workspace, feed_id, **values):
    with workspace.database.write() as connection:
        schedules.enrol(connection, "default", 0, server_of)
        query = sa.text("SELECT key FROM feeds WHERE feed_id = :id")
        key = connection.scalar(query, {"id": feed_id})
        connection.execute(tables.schedules.update().filter_by(feed_key=key).values(values))


def configure(workspace, text):
    (workspace.home / "nextpoll.toml").write_text(text)


def _by_name(workspace, query):
    found = defaultdict(list)
    for feed_id, value in rows(workspace, query):
        found[feed_id.rpartition("/")[2]].append(value)
    return found


def stored(workspace):
    """The numbers of each blog's stored posts, rising."""
    query = "SELECT feed_id, post_id FROM posts JOIN feeds ON feeds.key = feed_key"
    return {name: sorted(map(int, ids)) for name, ids in _by_name(workspace, query).items()}


def poll_times(workspace):
    return _by_name(
        workspace,
        "SELECT feed_id, polled_at FROM poll_log JOIN feeds ON feeds.key = feed_key "
        "WHERE outcome = 'polled' ORDER BY poll_log.key",
    )


def schedule_of(workspace, name):
    with workspace.database.read() as connection:
        query = sa.text("SELECT key FROM feeds WHERE feed_id LIKE :name")
        key = connection.scalar(query, {"name": f"%{name}"})
        return schedules.load(connection, [key])[key].schedule
