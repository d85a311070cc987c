"""What all workers know about the hosts that they fetch from."""

import sqlalchemy as sa

from warehouse.tables import metadata
from warehouse.tables.posts import datasets

host_turns = sa.Table(
    "host_turns",
    metadata,
    sa.Column("host", sa.Text, primary_key=True),
    # When the latest request was, or will be, sent. With a fraction, unlike other times.
    sa.Column("turn_at", sa.Double, nullable=False),
)

allowed_hosts = sa.Table(
    "allowed_hosts",
    metadata,
    sa.Column("dataset", sa.ForeignKey(datasets.c.name, ondelete="CASCADE"), primary_key=True),
    # A host or network that the user named or allowed, which may have private addresses.
    sa.Column("host", sa.Text, primary_key=True),
)
