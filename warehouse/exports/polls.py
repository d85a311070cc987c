import sqlalchemy as sa

from warehouse.database import Connection
from warehouse.exports import Export
from warehouse.tables.polling import poll_log
from warehouse.tables.posts import feeds


def _rows(_connection: Connection, dataset: str) -> sa.Executable:
    return (
        sa.select(feeds.c.feed_id, poll_log.c.polled_at, poll_log.c.outcome, poll_log.c.new_posts)
        .join_from(poll_log, feeds)
        .where(poll_log.c.dataset == dataset)
        .order_by(poll_log.c.polled_at, poll_log.c.key)
    )


EXPORT = Export(
    description="One row per recent request of the poller, or push from a hub.",
    columns=("feed_id", "polled_at", "outcome", "new_posts"),
    types={"new_posts": int},
    rows=_rows,
    personal=("feed_id",),
)
