"""A crawl keeps the spelling of each link, and a feed what its reader had to repair or assume."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.add_column("crawl_urls", sa.Column("address", sa.Text))
    op.add_column("feeds", sa.Column("notes", sa.Text))
