import sqlalchemy as sa

from warehouse.exports import DATASET, dataset_export
from warehouse.tables.collection import search_hits
from warehouse.tables.posts import profiles

_SEARCH = search_hits.c["platform", "base_url", "keyword", "rank"]

EXPORT = dataset_export(
    "One row per keyword and profile that it found, with the rank from 1.",
    sa.select(*_SEARCH, profiles.c.profile_id, profiles.c.handle, search_hits.c.found_at)
    .join_from(search_hits, profiles)
    .where(search_hits.c.dataset == DATASET)
    .order_by(*_SEARCH),
    personal=("profile_id", "handle"),
)
