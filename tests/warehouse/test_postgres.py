import pytest
import sqlalchemy as sa

from warehouse.datasets import add_feed
from warehouse.tables import declared_schema
from warehouse.tables.posts import feeds
from warehouse.workspace import Workspace

VALUES = {sa.Boolean: True, sa.Integer: 1, sa.Float: 0.1, sa.LargeBinary: b"\0\xff", sa.JSON: [1]}


def contents(database):
    with database.read() as connection:
        tables = declared_schema().sorted_tables
        return {table.name: connection.execute(table.select()).all() for table in tables}


@pytest.mark.unmigrated
@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_every_table_is_copied_once_and_keys_go_on_rising(workspace, cli):
    assert "no SQLite warehouse" in cli("copy-to-postgres", status=1).err
    local = Workspace(workspace.home).database
    with local.write() as connection:
        # The same value in every column of a type satisfies every foreign key.
        for table in declared_schema().sorted_tables:
            row = {
                column.name: next((v for t, v in VALUES.items() if isinstance(column.type, t)), "é")
                for column in table.c
            }
            connection.execute(table.insert(), row)
        removed = add_feed(connection, "é", "gone", platform="rss", source="s", now=0)
        connection.execute(feeds.delete().where(feeds.c.key == removed))

    cli("copy-to-postgres")

    assert contents(workspace.database) == contents(local)
    assert "Copy into a new database" in cli("copy-to-postgres", status=1).err
    with workspace.database.write() as connection:
        assert add_feed(connection, "é", "new", platform="rss", source="s", now=0) > removed
    local.close()
