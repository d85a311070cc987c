"""Does what only PostgreSQL needs: room for Dagster's tables, and the move from SQLite."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import polars as pl
import sqlalchemy as sa

from nextpoll.errors import NextpollError
from warehouse.bulk import insert_frame
from warehouse.database import Connection, Database
from warehouse.tables import declared_schema
from warehouse.tables.imports import unfinished_import
from warehouse.tables.posts import posts

_DAGSTER_SCHEMA = "dagster"
_SETUP_LOCK = 0x64616773
_BATCH_ROWS = 50_000
_BATCH_ROWS_WITH_BLOBS = 200


def is_postgres(url: str | None) -> bool:
    return (url or "").startswith("postgres")


@contextmanager
def dagster_schema(database: Database) -> Iterator[str]:
    """Give the URL of a schema for Dagster. No other machine sets it up meanwhile."""
    with database.write() as lock:
        lock.execute(sa.select(sa.func.pg_advisory_xact_lock(_SETUP_LOCK)))
        with database.write() as connection:
            if not sa.inspect(connection).has_schema(_DAGSTER_SCHEMA):
                connection.execute(sa.schema.CreateSchema(_DAGSTER_SCHEMA))
        url = database.engine.url.update_query_dict({"options": f"-csearch_path={_DAGSTER_SCHEMA}"})
        yield url.render_as_string(hide_password=False)


@contextmanager
def copy_warehouse(
    sqlite: Database, postgres: Database, say: Callable[[str], None]
) -> Iterator[int]:
    """Copy one state of every table into an empty warehouse, and count the rows.

    They are committed when the block ends, so a copy that fails anywhere can be repeated.
    """
    tables = declared_schema().sorted_tables
    total = 0
    with sqlite.read() as source, postgres.write() as target:
        names = ", ".join(map(target.dialect.identifier_preparer.format_table, tables))
        target.exec_driver_sql(f"LOCK TABLE {names} IN EXCLUSIVE MODE")
        for table in tables:
            if target.scalar(sa.select(sa.exists().select_from(table))):
                raise NextpollError(
                    f"The PostgreSQL warehouse already has {table.name}. Copy into a new database."
                )
        for table in tables:
            if count := _copy_table(source, target, table):
                say(f"Copied {count:,} rows of {table.name}.")
            _continue_keys(source, target, table)
            total += count
        target.exec_driver_sql(f"ANALYZE {names}")
        yield total


def _copy_table(source: Connection, target: Connection, table: sa.Table) -> int:
    kinds = [column.type for column in table.c]
    blobs = any(isinstance(kind, sa.LargeBinary) for kind in kinds)
    plain = all(isinstance(kind, sa.Integer | sa.Text) for kind in kinds)
    schema = {c.name: pl.String if isinstance(c.type, sa.Text) else pl.Int64 for c in table.c}
    rows = source.execute(sa.select(table).order_by(*table.primary_key))
    count = 0
    for batch in rows.partitions(_BATCH_ROWS_WITH_BLOBS if blobs else _BATCH_ROWS):
        if plain:  # The large tables are, and COPY takes them several times faster.
            insert_frame(target, table, pl.DataFrame(map(tuple, batch), schema, orient="row"))
        else:
            target.execute(table.insert(), [row._asdict() for row in batch])
        count += len(batch)
    assert count == target.scalar(sa.select(sa.func.count()).select_from(table)), table.name
    return count


def _continue_keys(source: Connection, target: Connection, table: sa.Table) -> None:
    """Make new keys follow the highest ever given, even if its row is gone, as cursors need."""
    if (key := table.autoincrement_column) is None:
        return
    given = sa.text("SELECT seq FROM sqlite_sequence WHERE name = :name")
    highest = source.scalar(given, {"name": table.name}) or source.scalar(sa.func.max(key).select())
    if table is posts and (unfinished := source.execute(unfinished_import.select()).first()):
        highest = unfinished.last_given_key  # The hidden keys above it do not count.
    if highest:
        sequence = sa.func.pg_get_serial_sequence(table.name, key.name)
        target.execute(sa.select(sa.func.setval(sequence, highest)))
