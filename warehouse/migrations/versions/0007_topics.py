"""Topics, with their pages, verdicts, questions and answers."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def _create(name: str, keys: list[str], *items: sa.schema.SchemaItem) -> None:
    op.create_table(
        name,
        sa.Column("crawl_key", sa.BigInteger().with_variant(sa.Integer, "sqlite"), nullable=False),
        *(sa.Column(key, sa.Integer, nullable=False) for key in keys),
        *items,
        sa.ForeignKeyConstraint(
            ["crawl_key"], ["crawls.key"], name=op.f(f"fk_{name}_crawl_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("crawl_key", *keys, name=op.f(f"pk_{name}")),
    )


def upgrade() -> None:
    _create(
        "topics",
        [],
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("attended", sa.Boolean, nullable=False),
    )
    _create(
        "topic_pages",
        ["number"],
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.UniqueConstraint(
            "crawl_key", "position", name=op.f("uq_topic_pages_crawl_key_position")
        ),
    )
    _create("topic_seeds", ["number"], sa.Column("relevant", sa.Boolean, nullable=False))
    _create(
        "topic_verdicts",
        ["number"],
        sa.Column("probability", sa.Double, nullable=False),
        sa.Column("relevant", sa.Boolean, nullable=False),
        sa.Column("duplicate_of", sa.Text),
    )
    _create(
        "topic_questions",
        ["number"],
        sa.Column("rank", sa.Integer, nullable=False),
        sa.Column("towards", sa.Text, nullable=False),
        sa.Column("against", sa.Text, nullable=False),
    )
    _create(
        "topic_answers",
        ["number"],
        sa.Column("relevant", sa.Boolean),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("answered_at", sa.BigInteger, nullable=False),
    )
