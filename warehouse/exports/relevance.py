from typing import Any

import sqlalchemy as sa

from warehouse.database import Connection
from warehouse.exports import Export, Kind
from warehouse.focus.topics import decisions, topic_named, topic_names

_COLUMNS = {
    "url": Kind.TEXT,
    "relevant": Kind.BOOLEAN,
    "probability": Kind.NUMBER,
    "decided_by": Kind.TEXT,
    "title": Kind.TEXT,
    "duplicate_of": Kind.TEXT,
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
