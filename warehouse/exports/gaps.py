import sqlalchemy as sa

from warehouse.database import Connection
from warehouse.exports import Export
from warehouse.tables.polling import gaps
from warehouse.tables.posts import feeds

_COLUMNS = ("start_at", "end_at", "recorded_at", "reason")


def _rows(_connection: Connection, dataset: str) -> sa.Executable:
    query = sa.select(feeds.c.feed_id, *gaps.c[_COLUMNS]).join_from(gaps, feeds)
    return query.where(feeds.c.dataset == dataset).order_by(gaps.c.key)


EXPORT = Export(
    description="One row per span of time in which polling may have missed a feed's posts.",
    columns=("feed_id", *_COLUMNS),
    rows=_rows,
    personal=("feed_id",),
)
