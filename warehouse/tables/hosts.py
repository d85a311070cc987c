"""What all workers know about the hosts that they fetch from."""

import sqlalchemy as sa

from warehouse.tables import metadata, owned_by
from warehouse.tables.posts import datasets

host_turns = sa.Table(
    "host_turns",
    metadata,
    # A server: a host, with its port if that is not the usual one.
    sa.Column("host", sa.Text, primary_key=True),
    # When the latest request was, or will be, sent. With a fraction, unlike other times.
    sa.Column("turn_at", sa.Double, nullable=False),
)

# See nextpoll.holds.
server_holds = sa.Table(
    "server_holds",
    metadata,
    sa.Column("server", sa.Text, primary_key=True),
    sa.Column("scope", sa.Text, primary_key=True),
    sa.Column("firm", sa.Boolean, primary_key=True),
    sa.Column("held_until", sa.BigInteger, nullable=False),
    sa.Column("set_at", sa.BigInteger, nullable=False),
    sa.Column("reason", sa.Text, nullable=False),
)

allowed_hosts = sa.Table(
    "allowed_hosts",
    metadata,
    owned_by("dataset", datasets.c.name, primary_key=True),
    # A host or network that the user named or allowed, which may have private addresses.
    sa.Column("host", sa.Text, primary_key=True),
)
