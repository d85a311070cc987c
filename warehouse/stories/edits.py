"""Keeps what stories derive from the text of posts in step with that text."""

from collections.abc import Collection

from warehouse.database import Connection
from warehouse.stories.groupings import find_grouping, grouped_as, last_move
from warehouse.tables.stories import story_posts


def note_edits(connection: Connection, dataset: str, post_keys: Collection[int]) -> None:
    """Have search take up the new text of these posts. Call it once that is stored."""
    if post_keys and (grouping := find_grouping(connection, dataset, lock=True)):
        edited = story_posts.update().where(grouped_as(connection, grouping, post_keys))
        connection.execute(edited.values(moved=last_move(connection, grouping.key) + 1))
