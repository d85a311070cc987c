"""Moves whole frames in and out of SQL, without a Python object for every row."""

import io
import json
from collections.abc import Collection, Sequence
from typing import Any

import polars as pl
import sqlalchemy as sa

from warehouse.database import Connection, is_sqlite

_VALUES_PER_STATEMENT = 4000


def insert_frame(connection: Connection, table: sa.Table, frame: pl.DataFrame) -> int:
    """Insert integers and text in order, skip rows whose key exists, and count the new ones."""
    if frame.is_empty():
        return 0
    frame = frame.select(cells for cells in frame if cells.null_count() < frame.height)
    quote = connection.dialect.identifier_preparer.quote
    target, columns = quote(table.name), ",".join(map(quote, frame.columns))
    insert = _insert_values if is_sqlite(connection) else _insert_by_copy
    return insert(connection, target, columns, frame)


def _insert_values(connection: Connection, target: str, columns: str, frame: pl.DataFrame) -> int:
    slots = f"({','.join('?' * frame.width)})"
    inserted = 0
    for rows in frame.iter_slices(_VALUES_PER_STATEMENT // frame.width):
        values: list[Any] = [None] * (rows.height * rows.width)
        for place, cells in enumerate(rows):
            values[place :: rows.width] = cells.to_list()
        statement = f"INSERT OR IGNORE INTO {target} ({columns}) VALUES "
        statement += ",".join([slots] * rows.height)
        inserted += connection.exec_driver_sql(statement, tuple(values)).rowcount
    return inserted


def _insert_by_copy(connection: Connection, target: str, columns: str, frame: pl.DataFrame) -> int:
    run = connection.exec_driver_sql
    run(f"CREATE TEMPORARY TABLE arriving AS SELECT 0 AS place, {columns} FROM {target} LIMIT 0")
    lines = frame.with_row_index("place").write_csv(include_header=False, quote_style="non_numeric")
    cursor: Any = connection.connection.cursor()
    try:
        cursor.copy_expert("COPY arriving FROM STDIN (FORMAT csv)", io.StringIO(lines))
    except connection.dialect.loaded_dbapi.Error as error:
        # SQLAlchemy did not see this statement, and only its errors get explained to users.
        raise sa.exc.OperationalError("COPY", None, error) from None
    inserted = run(
        f"INSERT INTO {target} ({columns}) SELECT {columns} FROM arriving ORDER BY place "
        "ON CONFLICT DO NOTHING"
    ).rowcount
    run("DROP TABLE arriving")
    return inserted


def among(
    connection: Connection, column: sa.Column[Any], values: list[Any]
) -> sa.ColumnElement[bool]:
    """Give the condition ``column IN values``, as one parameter however many the values are."""
    if not is_sqlite(connection):
        return column == sa.any_(sa.literal(values, sa.ARRAY(column.type)))
    listed = sa.func.json_each(json.dumps(values, ensure_ascii=False))
    return column.in_(sa.select(listed.table_valued("value")))


def rows_among(
    connection: Connection, query: sa.Select[Any], column: sa.Column[Any], values: Collection[Any]
) -> Sequence[Any]:
    """Return the query's rows in which the column has one of any number of values."""
    wanted = among(connection, column, sorted(values))
    return connection.execute(query.where(wanted)).all() if values else []


def select_frame(connection: Connection, query: sa.Select[Any]) -> pl.DataFrame:
    """Read the integers and text that a query selects, in no set order. Keep it under 500 MB."""
    rows = query.subquery()
    gather = sa.func.json_group_array if is_sqlite(connection) else sa.func.json_agg
    arrays = connection.execute(sa.select(*(sa.cast(gather(c), sa.Text) for c in rows.c))).one()
    return pl.DataFrame(
        pl.Series(column.name, [array or "[]"])
        .str.json_decode(pl.List(pl.String if isinstance(column.type, sa.Text) else pl.Int64))
        .item()
        .alias(column.name)
        for column, array in zip(rows.c, arrays, strict=True)
    )
