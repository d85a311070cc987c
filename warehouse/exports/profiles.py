import sqlalchemy as sa

from warehouse.database import Connection
from warehouse.exports import Export
from warehouse.tables.collection import search_hits
from warehouse.tables.posts import feeds, profiles

_PERSONAL = ("profile_id", "handle", "display_name", "description", "url")
_COLUMNS = ("platform", *_PERSONAL, "follower_count", "post_count", "created_at", "observed_at")


def _rows(_connection: Connection, dataset: str) -> sa.Executable:
    known = sa.union(
        sa.select(feeds.c.profile_key).where(feeds.c.dataset == dataset),
        sa.select(search_hits.c.profile_key).where(search_hits.c.dataset == dataset),
    )
    feed_id = profiles.c.platform + ":" + profiles.c.profile_id
    return (
        sa.select(*profiles.c[_COLUMNS], feeds.c.feed_id)
        .outerjoin(feeds, (feeds.c.dataset == dataset) & (feeds.c.feed_id == feed_id))
        .where(profiles.c.key.in_(known))
        .order_by(profiles.c.platform, profiles.c.profile_id)
    )


EXPORT = Export(
    description="One row per profile that was found or is watched; the latter have a feed_id.",
    columns=(*_COLUMNS, "feed_id"),
    types={"follower_count": int, "post_count": int},
    rows=_rows,
    personal=(*_PERSONAL, "feed_id"),
)
