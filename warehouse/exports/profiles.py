import sqlalchemy as sa

from warehouse.exports import DATASET, dataset_export
from warehouse.tables.collection import search_hits
from warehouse.tables.posts import feeds, profiles

_PERSONAL = ("profile_id", "handle", "display_name", "description", "url")
_COLUMNS = ("platform", *_PERSONAL, "follower_count", "post_count", "created_at", "observed_at")
_KNOWN = sa.union(
    sa.select(feeds.c.profile_key).where(feeds.c.dataset == DATASET),
    sa.select(search_hits.c.profile_key).where(search_hits.c.dataset == DATASET),
)
_FEED_ID = profiles.c.platform + ":" + profiles.c.profile_id

EXPORT = dataset_export(
    "One row per profile that was found or is watched; the latter have a feed_id.",
    sa.select(*profiles.c[_COLUMNS], feeds.c.feed_id)
    .outerjoin(feeds, (feeds.c.dataset == DATASET) & (feeds.c.feed_id == _FEED_ID))
    .where(profiles.c.key.in_(_KNOWN))
    .order_by(profiles.c.platform, profiles.c.profile_id),
    personal=(*_PERSONAL, "feed_id"),
)
