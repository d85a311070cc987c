"""What the scheduler's HTTP route knows of the feeds that other programs poll."""

import sqlalchemy as sa

from warehouse.tables import metadata, owned_by
from warehouse.tables.posts import datasets

schedulers = sa.Table(
    "schedulers",
    metadata,
    owned_by("dataset", datasets.c.name, primary_key=True),
    sa.Column("feed_count", sa.BigInteger, nullable=False),
    sa.Column("polls_per_feed_day", sa.Double, nullable=False),
    sa.Column("log_price", sa.Double, nullable=False),
    sa.Column("debt_days", sa.Double, nullable=False),
)

scheduler_feeds = sa.Table(
    "scheduler_feeds",
    metadata,
    owned_by("dataset", datasets.c.name, primary_key=True),
    sa.Column("feed_id", sa.Text, primary_key=True),
    # JSON, as in nextpoll.scheduling.followed.
    sa.Column("record", sa.Text, nullable=False),
)
