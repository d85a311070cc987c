import sqlalchemy as sa

from warehouse.exports import DATASET, dataset_export
from warehouse.tables.polling import poll_log
from warehouse.tables.posts import feeds

EXPORT = dataset_export(
    "One row per recent request of the poller, or delivery by a hub, a probe or a stream.",
    sa.select(feeds.c.feed_id, *poll_log.c["polled_at", "outcome", "new_posts"])
    .join_from(poll_log, feeds)
    .where(poll_log.c.dataset == DATASET)
    .order_by(poll_log.c.polled_at, poll_log.c.key),
    personal=("feed_id",),
)
