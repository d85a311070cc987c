"""Imported files and the rows that they skipped."""

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    pass
