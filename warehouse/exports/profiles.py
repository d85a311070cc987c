from typing import Any

import sqlalchemy as sa

from warehouse.database import Connection
from warehouse.datasets import dataset_names
from warehouse.exports import Export, PartitionKind
from warehouse.tables.collection import search_hits
from warehouse.tables.posts import feeds, profiles

_PERSONAL = ("profile_id", "handle", "display_name", "description", "url")
_PROFILE_COLUMNS = {
    **dict.fromkeys(("platform", *_PERSONAL), PartitionKind.TEXT),
    **dict.fromkeys(("follower_count", "post_count"), PartitionKind.INTEGER),
    **dict.fromkeys(("created_at", "observed_at"), PartitionKind.TIME),
}


def _rows(_connection: Connection, dataset: str) -> sa.Select[Any]:
    known = sa.union(
        sa.select(feeds.c.profile_key).where(feeds.c.dataset == dataset),
        sa.select(search_hits.c.profile_key).where(search_hits.c.dataset == dataset),
    )
    feed_id = profiles.c.platform + ":" + profiles.c.profile_id
    return (
        sa.select(*(profiles.c[name] for name in _PROFILE_COLUMNS), feeds.c.feed_id)
        .outerjoin(feeds, (feeds.c.dataset == dataset) & (feeds.c.feed_id == feed_id))
        .where(profiles.c.key.in_(known))
        .order_by(profiles.c.platform, profiles.c.profile_id)
    )


EXPORT = Export(
    description="One row per profile that was found or is watched; the latter have a feed_id.",
    subject="dataset",
    columns={**_PROFILE_COLUMNS, "feed_id": PartitionKind.TEXT},
    names=dataset_names,
    rows=_rows,
    personal=(*_PERSONAL, "feed_id"),
)
