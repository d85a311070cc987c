"""The monitor: daily totals, feeds' errors, and alerts with what they have seen and sent."""

import sqlalchemy as sa

from warehouse.tables import Key, metadata, owned_by
from warehouse.tables.posts import datasets, feeds, posts

# The sums of the log of requests for each UTC day. Unlike that log, they are kept for good.
poll_totals = sa.Table(
    "poll_totals",
    metadata,
    owned_by("dataset", datasets.c.name, primary_key=True),
    sa.Column("platform", sa.Text, primary_key=True),
    sa.Column("day_at", sa.BigInteger, primary_key=True),
    # The most feeds that were on the schedule, and when a poller was first and last at work.
    sa.Column("feeds", sa.BigInteger, nullable=False),
    sa.Column("first_at", sa.BigInteger, nullable=False),
    sa.Column("last_at", sa.BigInteger, nullable=False),
    sa.Column("requests", sa.BigInteger, nullable=False),
    sa.Column("failed", sa.BigInteger, nullable=False),
    sa.Column("new_posts", sa.BigInteger, nullable=False),
    sa.Column("timed_posts", sa.BigInteger, nullable=False),
    sa.Column("delay_seconds", sa.BigInteger, nullable=False),
)

# Each different error of a feed, for as long as the log of requests is kept.
poll_errors = sa.Table(
    "poll_errors",
    metadata,
    owned_by("feed_key", feeds.c.key, primary_key=True),
    sa.Column("error", sa.Text, primary_key=True),
    sa.Column("times", sa.BigInteger, nullable=False),
    sa.Column("last_at", sa.BigInteger, nullable=False, index=True),
)

# The keys of the posts that each import brought. These posts set off no alert.
imported_spans = sa.Table(
    "imported_spans",
    metadata,
    sa.Column("first_key", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("last_key", sa.BigInteger, nullable=False),
)

alerts = sa.Table(
    "alerts",
    metadata,
    sa.Column("key", Key, primary_key=True),
    owned_by("dataset", datasets.c.name, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    # JSON. See nextpoll.monitor.rules.AlertRule.
    sa.Column("rule", sa.Text, nullable=False),
    sa.Column("is_paused", sa.Boolean, nullable=False),
    # When it was made or last resumed, and the newest post's key then.
    sa.Column("started_at", sa.BigInteger, nullable=False),
    sa.Column("after_key", sa.BigInteger, nullable=False),
    sa.UniqueConstraint("dataset", "name"),
    sqlite_autoincrement=True,
)

# The last post and the last change of a post that a dataset's alerts have seen.
alert_cursors = sa.Table(
    "alert_cursors",
    metadata,
    owned_by("dataset", datasets.c.name, primary_key=True),
    sa.Column("post_key", sa.BigInteger, nullable=False),
    sa.Column("change_key", sa.BigInteger, nullable=False),
)

# A message holds no text. It is written when it is sent, so deleted text is never sent.
alert_messages = sa.Table(
    "alert_messages",
    metadata,
    sa.Column("key", Key, primary_key=True),
    owned_by("alert_key", alerts.c.key, nullable=False),
    # The same in every attempt, so that a receiver can drop repeats.
    sa.Column("message_id", sa.Text, nullable=False),
    sa.Column("created_at", sa.BigInteger, nullable=False),
    # When to try next, or when the holder's lease ends. Absent once it is sent or given up.
    sa.Column("due_at", sa.BigInteger, index=True),
    sa.Column("holder", sa.Text),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("sent_at", sa.BigInteger),
    sa.Column("error", sa.Text),
    sa.Index(None, "alert_key", "created_at"),
    sqlite_autoincrement=True,
)

alert_events = sa.Table(
    "alert_events",
    metadata,
    sa.Column("key", Key, primary_key=True),
    owned_by("alert_key", alerts.c.key, nullable=False),
    # Names what happened, so that it is told once: a post, a story, or a spell of failures.
    sa.Column("subject", sa.Text, nullable=False),
    sa.Column("at", sa.BigInteger, nullable=False, index=True),
    owned_by("post_key", posts.c.key, index=True),
    owned_by("feed_key", feeds.c.key, index=True),
    # A story's address.
    sa.Column("story", sa.BigInteger),
    sa.Column("detail", sa.Text),
    # The message that tells of it, or a value of warehouse.monitor.events.Untold.
    sa.Column("message_key", sa.BigInteger, nullable=False),
    sa.UniqueConstraint("alert_key", "subject"),
    sa.Index(None, "message_key", "alert_key", "at"),
    sqlite_autoincrement=True,
)
