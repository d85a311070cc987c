"""A topic keeps the answers that corrections replaced, and the model's verdict under an answer."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"

# The model's own verdict on these pages was overwritten by the answer, and is not known.
_FORGET_LEARNT_VERDICTS = """
    UPDATE topic_verdicts SET probability = 0.5, relevant = :no
    WHERE probability IN (0, 1) AND EXISTS (
        SELECT 1 FROM topic_answers AS answer
        WHERE answer.crawl_key = topic_verdicts.crawl_key
            AND answer.number = topic_verdicts.number AND answer.relevant IS NOT NULL
    )
"""


def upgrade() -> None:
    op.create_table(
        "topic_earlier_answers",
        sa.Column("crawl_key", sa.BigInteger().with_variant(sa.Integer, "sqlite"), nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("relevant", sa.Boolean),
        sa.Column("answered_at", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint(
            "crawl_key", "number", "revision", name=op.f("pk_topic_earlier_answers")
        ),
        sa.ForeignKeyConstraint(
            ["crawl_key"],
            ["crawls.key"],
            name=op.f("fk_topic_earlier_answers_crawl_key"),
            ondelete="CASCADE",
        ),
    )
    op.get_bind().execute(sa.text(_FORGET_LEARNT_VERDICTS), {"no": False})
