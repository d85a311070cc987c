"""Web feeds, live polling and WebSub."""

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    pass
