"""Topics: crawls of the kind ``topic``, with their pages' verdicts, questions and answers.

A page is ``(crawl_key, number)``, as in the crawl's own tables.
"""

import sqlalchemy as sa

from warehouse.tables import metadata, owned_by
from warehouse.tables.crawling import crawls


def _page_table(name: str, *more: sa.schema.SchemaItem) -> sa.Table:
    return sa.Table(
        name,
        metadata,
        owned_by("crawl_key", crawls.c.key, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        *more,
    )


topics = sa.Table(
    "topics",
    metadata,
    owned_by("crawl_key", crawls.c.key, primary_key=True),
    # Rises with each answer, and with each one taken back.
    sa.Column("revision", sa.BigInteger, nullable=False),
    # Whether the running round should wait for answers when only questions are left.
    sa.Column("attended", sa.Boolean, nullable=False),
)

topic_pages = _page_table(
    "topic_pages",
    # Counts from 0 in the order of arrival.
    sa.Column("position", sa.Integer, nullable=False),
    # A packed ``PageContent``.
    sa.Column("content", sa.LargeBinary, nullable=False),
    sa.UniqueConstraint("crawl_key", "position"),
)

topic_seeds = _page_table("topic_seeds", sa.Column("relevant", sa.Boolean, nullable=False))

topic_verdicts = _page_table(
    "topic_verdicts",
    sa.Column("probability", sa.Double, nullable=False),
    sa.Column("relevant", sa.Boolean, nullable=False),
    sa.Column("duplicate_of", sa.Text),
)

topic_questions = _page_table(
    "topic_questions",
    sa.Column("rank", sa.Integer, nullable=False),
    # The stems that drive the score, separated by spaces.
    sa.Column("towards", sa.Text, nullable=False),
    sa.Column("against", sa.Text, nullable=False),
)

topic_answers = _page_table(
    "topic_answers",
    # Absent where the question was skipped.
    sa.Column("relevant", sa.Boolean),
    # The topic's revision that this answer made.
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("answered_at", sa.BigInteger, nullable=False),
)

# The answers that later ones about the same page have replaced. Undo brings the last one back.
topic_earlier_answers = _page_table(
    "topic_earlier_answers",
    sa.Column("revision", sa.BigInteger, primary_key=True),
    sa.Column("relevant", sa.Boolean),
    sa.Column("answered_at", sa.BigInteger, nullable=False),
)
