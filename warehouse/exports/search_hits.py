import sqlalchemy as sa

from warehouse.database import Connection
from warehouse.exports import Export
from warehouse.tables.collection import search_hits
from warehouse.tables.posts import profiles


def _rows(_connection: Connection, dataset: str) -> sa.Executable:
    hit = search_hits.c
    search = (hit.platform, hit.base_url, hit.keyword, hit.rank)
    return (
        sa.select(*search, profiles.c.profile_id, profiles.c.handle, hit.found_at)
        .join_from(search_hits, profiles)
        .where(hit.dataset == dataset)
        .order_by(*search)
    )


EXPORT = Export(
    description="One row per keyword and profile that it found, with the rank from 1.",
    columns=("platform", "base_url", "keyword", "rank", "profile_id", "handle", "found_at"),
    types={"rank": int},
    rows=_rows,
    personal=("profile_id", "handle"),
)
