"""Policy states name their format. Those that took in a date before 1970 are learned again."""

from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.execute("UPDATE policy_memories SET policy = policy || '/1'")
    op.execute(
        "DELETE FROM policy_memories "
        "WHERE feed_key IN (SELECT feed_key FROM posts WHERE published_at < 0)"
    )
