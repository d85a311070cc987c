"""Live polling: each feed's schedule, the log of requests, gaps, budgets and subscriptions."""

import sqlalchemy as sa

from warehouse.tables import Key, metadata, owned_by
from warehouse.tables.posts import datasets, feeds

schedules = sa.Table(
    "schedules",
    metadata,
    owned_by("feed_key", feeds.c.key, primary_key=True),
    # These three repeat the feed's, so that one index finds the next batch.
    sa.Column("dataset", sa.Text, nullable=False),
    sa.Column("platform", sa.Text, nullable=False),
    sa.Column("server", sa.Text, nullable=False),
    # Absent while the feed is paused or gone.
    sa.Column("next_poll_at", sa.BigInteger),
    sa.Column("reason", sa.Text, nullable=False),
    # The poller that is at work on it.
    sa.Column("holder", sa.Text),
    # What the last poll planned; the user may since have brought next_poll_at forward.
    sa.Column("planned_at", sa.BigInteger),
    sa.Column("polled_at", sa.BigInteger),
    sa.Column("succeeded_at", sa.BigInteger),
    # From Retry-After. Not even the user brings a poll forward beyond it.
    sa.Column("held_until", sa.BigInteger, nullable=False),
    sa.Column("failures", sa.Integer, nullable=False),
    sa.Column("error", sa.Text),
    sa.Column("etag", sa.Text),
    sa.Column("last_modified", sa.Text),
    sa.Column("since_id", sa.Text),
    # The server was caught keeping its validators while its posts changed.
    sa.Column("validators_lie", sa.Boolean, nullable=False),
    sa.Column("reread_at", sa.BigInteger, nullable=False),
    sa.Column("polls_since_reread", sa.Integer, nullable=False),
    # Posts up to this key were stored when the last poll ended. Later ones, from a push or an
    # interrupted poll, do not prove that nothing is missing behind them.
    sa.Column("known_key", sa.BigInteger),
    # An interrupted poll's place among the pages, as JSON.
    sa.Column("walk", sa.Text),
    sa.Column("ttl_seconds", sa.BigInteger, nullable=False),
    # A bit per hour of the week, in hexadecimal.
    sa.Column("skipped_hours", sa.Text, nullable=False),
    # Lowered by gaps.
    sa.Column("longest_seconds", sa.Integer, nullable=False),
    sa.Column("pushed_until", sa.BigInteger, nullable=False),
    sa.Column("posts_per_day", sa.Double, nullable=False),
    sa.Column("policy", sa.Text),
    # The user's overrides.
    sa.Column("fixed_policy", sa.Text),
    sa.Column("fixed_seconds", sa.BigInteger),
    sa.Column("weight", sa.Double, nullable=False),
    # Why another poll was asked for while one was under way.
    sa.Column("poll_again", sa.Text),
    # How many posts the feed has. Absent when others than the poller have changed them.
    sa.Column("post_count", sa.BigInteger),
    # How many posts the feed shows, if older ones cannot be fetched; else 0.
    sa.Column("capacity", sa.Integer, nullable=False, server_default="0"),
    sa.Index(None, "dataset", "platform", "next_poll_at", "server"),
)

# Apart from the schedules, whose rows stay small. See nextpoll.scheduling.memory.
policy_memories = sa.Table(
    "policy_memories",
    metadata,
    owned_by("feed_key", feeds.c.key, primary_key=True),
    sa.Column("policy", sa.Text, nullable=False),
    sa.Column("post_count", sa.BigInteger, nullable=False),
    sa.Column("state", sa.LargeBinary, nullable=False),
    sa.Column("times", sa.LargeBinary, nullable=False),
)

pollers = sa.Table(
    "pollers",
    metadata,
    sa.Column("holder", sa.Text, primary_key=True),
    sa.Column("dataset", sa.Text, primary_key=True),
    sa.Column("seen_at", sa.BigInteger, nullable=False),
)

poll_log = sa.Table(
    "poll_log",
    metadata,
    sa.Column("key", Key, primary_key=True),
    owned_by("feed_key", feeds.c.key, nullable=False, index=True),
    sa.Column("dataset", sa.Text, nullable=False),
    sa.Column("platform", sa.Text, nullable=False),
    sa.Column("polled_at", sa.BigInteger, nullable=False),
    sa.Column("outcome", sa.Text, nullable=False),
    sa.Column("new_posts", sa.Integer, nullable=False),
    # How many of the new posts have a delay that can be measured, and the sum of those delays.
    sa.Column("timed_posts", sa.Integer, nullable=False),
    sa.Column("delay_seconds", sa.BigInteger, nullable=False),
    # How the feed was watched at the time. See nextpoll.polling.ways.
    sa.Column("way", sa.Text, nullable=False, server_default="polled"),
    sa.Index(None, "dataset", "polled_at"),
)

gaps = sa.Table(
    "gaps",
    metadata,
    sa.Column("key", Key, primary_key=True),
    owned_by("feed_key", feeds.c.key, nullable=False, index=True),
    sa.Column("start_at", sa.BigInteger, nullable=False),
    sa.Column("end_at", sa.BigInteger, nullable=False),
    sa.Column("recorded_at", sa.BigInteger, nullable=False),
    sa.Column("reason", sa.Text, nullable=False),
)

poll_budgets = sa.Table(
    "poll_budgets",
    metadata,
    owned_by("dataset", datasets.c.name, primary_key=True),
    sa.Column("platform", sa.Text, primary_key=True),
    sa.Column("polls_per_feed_day", sa.Double, nullable=False),
    sa.Column("log_price", sa.Double, nullable=False),
    sa.Column("debt_days", sa.Double, nullable=False),
)

subscriptions = sa.Table(
    "subscriptions",
    metadata,
    owned_by("feed_key", feeds.c.key, primary_key=True),
    # Ends the callback's URL. The secret for signatures is derived from it, and is not stored.
    sa.Column("token", sa.Text, nullable=False, unique=True),
    sa.Column("hub_url", sa.Text, nullable=False),
    sa.Column("topic_url", sa.Text, nullable=False),
    sa.Column("request_at", sa.BigInteger, nullable=False, index=True),
    # Requests that the hub has not verified yet.
    sa.Column("unanswered", sa.Integer, nullable=False),
    sa.Column("error", sa.Text),
)
