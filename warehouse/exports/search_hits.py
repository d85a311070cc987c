from typing import Any

import sqlalchemy as sa

from warehouse.database import Connection
from warehouse.datasets import dataset_names
from warehouse.exports import Export, PartitionKind
from warehouse.tables.collection import search_hits
from warehouse.tables.posts import profiles


def _rows(_connection: Connection, dataset: str) -> sa.Select[Any]:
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
    subject="dataset",
    columns={
        **dict.fromkeys(("platform", "base_url", "keyword"), PartitionKind.TEXT),
        "rank": PartitionKind.INTEGER,
        **dict.fromkeys(("profile_id", "handle"), PartitionKind.TEXT),
        "found_at": PartitionKind.TIME,
    },
    names=dataset_names,
    rows=_rows,
    personal=("profile_id", "handle"),
)
