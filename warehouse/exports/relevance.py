import sqlalchemy as sa

from warehouse.database import Connection
from warehouse.exports import Export
from warehouse.focus.topics import decisions, topic_named, topic_names

_COLUMNS = ("url", "relevant", "probability", "decided_by", "title", "duplicate_of")


def _rows(connection: Connection, name: str) -> sa.Executable:
    decided = decisions(topic_named(connection, name).key).c
    return sa.select(*decided[_COLUMNS]).order_by(decided.probability.desc(), decided.number)


EXPORT = Export(
    description="One row per page that a topic has judged, the most relevant first.",
    subject="topic",
    columns=_COLUMNS,
    types={"relevant": bool, "probability": float},
    names=topic_names,
    rows=_rows,
)
