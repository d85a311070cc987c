"""The declared schema, one module per subject.

Columns named ``key`` and ``*_key`` are the warehouse's own row numbers; ``*_id`` are the
source's ids, always text; ``*_at`` are whole seconds since the epoch, in UTC.
"""

import importlib
import pkgutil
from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_N_name)s",
        "pk": "pk_%(table_name)s",
    }
)

# SQLite numbers rows by itself only in a column of type INTEGER, which has 64 bits there.
Key = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def owned_by(name: str, owner: sa.Column[Any], **options: Any) -> sa.Column[Any]:
    """Declare a column that names a row's owner, with which the row is deleted."""
    return sa.Column(name, sa.ForeignKey(owner, ondelete="CASCADE"), **options)


def declared_schema() -> sa.MetaData:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return metadata
