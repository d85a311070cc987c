"""The walk of a web directory moves onto the crawls' frontier."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import sqlalchemy as sa
import xxhash
from alembic import op

revision = "0012"
down_revision = "0011"

_NEW_CRAWL = """
    INSERT INTO crawls (kind, name, arguments) VALUES ('directory', :dataset, '{}')
"""
_KEY = "SELECT key FROM crawls WHERE kind = 'directory' AND name = :dataset"
_FIRST_PASS = """
    INSERT INTO crawl_passes (crawl_key, pass_number, started_at, checkpoint)
    VALUES (:key, 1, 0, '{}')
"""
_CATEGORIES = "SELECT * FROM categories WHERE dataset = :dataset ORDER BY depth, path"
_NEW_URL = """
    INSERT INTO crawl_urls
        (crawl_key, number, url, url_hash, state, depth, priority, redirects, visits)
    VALUES (:key, :number, :url, :hash, :state, :depth, :priority, 0, 0)
    ON CONFLICT DO NOTHING
"""


def upgrade() -> None:
    connection = op.get_bind()
    for dataset in connection.scalars(sa.text("SELECT DISTINCT dataset FROM categories")).all():
        named = {"dataset": dataset}
        connection.execute(sa.text(_NEW_CRAWL), named)
        key = connection.scalar(sa.text(_KEY), named)
        connection.execute(sa.text(_FIRST_PASS), {"key": key})
        for rows in _numbered(connection.execute(sa.text(_CATEGORIES), named), key):
            connection.execute(sa.text(_NEW_URL), rows)
    op.drop_index("ix_categories_dataset_state_depth_path", "categories")
    with op.batch_alter_table("categories") as table:
        table.drop_column("depth")
        table.drop_column("state")


def _numbered(categories: sa.Result[Any], key: int) -> Iterator[list[dict[str, Any]]]:
    numbers = count()
    for rows in categories.partitions(10_000):
        yield [
            {
                "key": key,
                "number": next(numbers),
                "url": row.url,
                "hash": xxhash.xxh3_64_intdigest(row.url.encode()) - 2**63,
                "state": "fetched" if row.state == "done" else "queued",
                "depth": row.depth,
                "priority": -row.depth,
            }
            for row in rows
        ]
