from typing import Any

import sqlalchemy as sa

from warehouse.database import Connection
from warehouse.exports import Export, PartitionKind
from warehouse.focus.topics import decisions, topic_named, topic_names

_COLUMNS = {
    "url": PartitionKind.TEXT,
    "relevant": PartitionKind.BOOLEAN,
    "probability": PartitionKind.NUMBER,
    "decided_by": PartitionKind.TEXT,
    "title": PartitionKind.TEXT,
    "duplicate_of": PartitionKind.TEXT,
}


def _rows(connection: Connection, name: str) -> sa.Select[Any]:
    decided = decisions(topic_named(connection, name).key).c
    columns = (decided[column] for column in _COLUMNS)
    return sa.select(*columns).order_by(decided.probability.desc(), decided.number)


EXPORT = Export(
    description="One row per page that a topic has judged, the most relevant first.",
    subject="topic",
    columns=_COLUMNS,
    names=topic_names,
    rows=_rows,
)
