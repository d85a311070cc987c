"""The ways of watching many feeds at once: probes and streams."""

import sqlalchemy as sa

from warehouse.tables import Key, metadata, owned_by
from warehouse.tables.posts import datasets, feeds

# The feeds of a dataset that can share probes: those of one platform on one server.
probe_groups = sa.Table(
    "probe_groups",
    metadata,
    sa.Column("key", Key, primary_key=True),
    owned_by("dataset", datasets.c.name, nullable=False),
    sa.Column("platform", sa.Text, nullable=False),
    # Empty for the platform's usual server.
    sa.Column("base_url", sa.Text, nullable=False),
    sa.Column("server", sa.Text, nullable=False),
    sa.Column("members", sa.BigInteger, nullable=False),
    # The platform's price of a request, over what it would be without probes.
    sa.Column("discount", sa.Double, nullable=False),
    # See nextpoll.scheduling.batches.trust.
    sa.Column("judged", sa.Double, nullable=False),
    sa.Column("missed", sa.Double, nullable=False),
    sa.Column("judged_at", sa.Double, nullable=False),
    # Absent while none of its feeds is probed.
    sa.Column("next_probe_at", sa.BigInteger),
    sa.Column("probed_at", sa.BigInteger),
    sa.Column("holder", sa.Text),
    sa.Column("failures", sa.Integer, nullable=False),
    sa.Column("error", sa.Text),
    # Until then its feeds are polled, because probes have failed.
    sa.Column("given_up_until", sa.BigInteger, nullable=False),
    sa.UniqueConstraint("dataset", "platform", "base_url"),
)

watches = sa.Table(
    "watches",
    metadata,
    owned_by("feed_key", feeds.c.key, primary_key=True),
    owned_by("group_key", probe_groups.c.key, nullable=False, index=True),
    # Until then it is polled, because a probe's answer left it out.
    sa.Column("unlisted_until", sa.BigInteger, nullable=False),
    # The WATCH of nextpoll.scheduling.batches.layout, and those of its fields that fill probes.
    sa.Column("state", sa.LargeBinary, nullable=False),
    sa.Column("looked_at", sa.Double, nullable=False),
    sa.Column("ripe_seconds", sa.Double, nullable=False),
    sa.Column("posts_per_day", sa.Double, nullable=False),
)

streams = sa.Table(
    "streams",
    metadata,
    owned_by("dataset", datasets.c.name, primary_key=True),
    sa.Column("platform", sa.Text, primary_key=True),
    # A cursor holds only for the server that gave it.
    sa.Column("url", sa.Text, nullable=False),
    sa.Column("cursor", sa.BigInteger),
    # When the cursor's event came. Absent for a cursor that stands for a time.
    sa.Column("event_at", sa.BigInteger),
    # When it was last known to be connected. Absent once polls have taken over from it.
    sa.Column("live_at", sa.BigInteger),
    sa.Column("holder", sa.Text),
    sa.Column("error", sa.Text),
)
