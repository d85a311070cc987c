import sqlalchemy as sa

from warehouse.exports import DATASET, dataset_export
from warehouse.tables.polling import gaps
from warehouse.tables.posts import feeds

EXPORT = dataset_export(
    "One row per span of time in which polling may have missed a feed's posts.",
    sa.select(feeds.c.feed_id, *gaps.c["start_at", "end_at", "recorded_at", "reason"])
    .join_from(gaps, feeds)
    .where(feeds.c.dataset == DATASET)
    .order_by(gaps.c.key),
    personal=("feed_id",),
)
