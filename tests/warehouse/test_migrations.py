import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from nextpoll.errors import NextpollError
from warehouse.tables import declared_schema
from warehouse.workspace import Workspace

pytestmark = [pytest.mark.postgres, pytest.mark.unmigrated]


def test_migrations_produce_the_declared_schema(workspace):
    with workspace.database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), declared_schema()) == []


def test_a_warehouse_from_the_future_is_refused(workspace):
    with workspace.database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")

    with pytest.raises(NextpollError, match="newer nextpoll"):
        _ = Workspace.from_environment().database
