"""Prints the operations that turn the migrated schema into the declared one.

Run ``python -m warehouse.migrations.draft [TABLE...]`` and paste the result into a new revision.
"""

import sys
import tempfile
from typing import Any

from alembic.autogenerate import produce_migrations, render_python_code
from alembic.migration import MigrationContext

from warehouse.database import Database
from warehouse.tables import Key, declared_schema


def _render(kind: str, item: Any, _context: Any) -> Any:
    if kind == "type" and item is Key:
        return 'sa.BigInteger().with_variant(sa.Integer(), "sqlite")'
    return False


def draft(tables: list[str]) -> str:
    def wanted(_item: Any, name: Any, kind: str, *_rest: Any) -> bool:
        return kind != "table" or not tables or name in tables

    with tempfile.TemporaryDirectory() as folder:
        database = Database.open(f"sqlite:///{folder}/draft.sqlite")
        with database.read() as connection:
            context = MigrationContext.configure(connection, opts={"include_object": wanted})
            operations = produce_migrations(context, declared_schema()).upgrade_ops
        database.close()
    assert operations is not None
    lines = render_python_code(operations, render_item=_render).splitlines()
    return "\n".join(line for line in lines if "###" not in line)


if __name__ == "__main__":
    print(draft(sys.argv[1:]))
