"""Brings a warehouse to the newest schema. Revisions are numbered, and only ever appended."""

from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock

from nextpoll.errors import NextpollError

_FOLDER = Path(__file__).parent
_POSTGRES_LOCK = 0x6E657874


def revisions() -> list[str]:
    return sorted(path.name[:4] for path in (_FOLDER / "versions").glob("[0-9]*.py"))


def upgrade(engine: sa.Engine) -> None:
    # Importing Alembic takes longer than most commands, so ask the database first.
    current = _current_revision(engine)
    if current == revisions()[-1]:
        return
    if current is not None and current not in revisions():
        raise NextpollError(
            f"This warehouse was written by a newer nextpoll (schema {current}). Upgrade nextpoll."
        )
    if engine.dialect.name == "sqlite":
        with FileLock(f"{engine.url.database}.lock"), engine.begin() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            _run_alembic(connection)
    else:
        with engine.begin() as connection:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_POSTGRES_LOCK)))
            _run_alembic(connection)


def _current_revision(engine: sa.Engine) -> str | None:
    with engine.connect() as connection:
        if not sa.inspect(connection).has_table("alembic_version"):
            return None
        return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def _run_alembic(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    command.upgrade(config, "head")
