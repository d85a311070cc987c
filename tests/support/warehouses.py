"""New warehouses, as copies of one that was migrated once."""

import contextlib
import os
import shutil
import uuid

import pytest
import sqlalchemy as sa

from tests.support import require
from warehouse import database
from warehouse.database import Database


@contextlib.contextmanager
def postgres_database(template="template1"):
    """Yields the URL of a new database."""
    server = os.environ.get("NEXTPOLL_TEST_POSTGRES_URL")
    require(server, "PostgreSQL (set NEXTPOLL_TEST_POSTGRES_URL)")
    url = sa.make_url(server).set(drivername="postgresql+psycopg2")
    name = f"test_{uuid.uuid4().hex}"
    admin = sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    with admin.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name} TEMPLATE {template}")
    yield url.set(database=name).render_as_string(hide_password=False)
    with admin.connect() as connection:
        connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="session")
def postgres_template():
    with postgres_database() as url:
        Database.open(url).close()
        yield sa.make_url(url).database


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    path = tmp_path_factory.mktemp("template") / "warehouse.sqlite"
    Database.open(f"sqlite:///{path}").close()
    return path


def copy_on_first_use(template, path, monkeypatch):
    """The file appears only when this process would create it, and no other has."""
    upgrade = database.upgrade

    def copy_and_upgrade(engine):
        if engine.url.database == str(path) and not path.exists():
            copy = shutil.copy(template, template.with_name(uuid.uuid4().hex))
            with contextlib.suppress(FileExistsError, FileNotFoundError):
                path.hardlink_to(copy)
            copy.unlink()
        upgrade(engine)

    monkeypatch.setattr(database, "upgrade", copy_and_upgrade)
