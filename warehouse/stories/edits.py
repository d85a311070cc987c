"""Keeps what stories derive from the text of posts in step with that text."""

import uuid
from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from warehouse.bulk import among
from warehouse.database import Connection
from warehouse.post_queries import POST_TEXT
from warehouse.stories.groupings import (
    GROUPED_POSTS,
    Grouping,
    change,
    find_grouping,
    holds_post,
    last_move,
    restart,
)
from warehouse.tables.posts import posts
from warehouse.tables.stories import centroids, stories, story_posts, vectors

_post, _story = story_posts.c, stories.c


def note_edits(connection: Connection, dataset: str, post_keys: Collection[int]) -> None:
    """Have search, origins and headlines take up these posts' new text, once that is stored.

    Their embeddings are dropped. They stay in their stories until all posts are grouped again.
    """
    if not post_keys or not (grouping := find_grouping(connection, dataset, lock=True)):
        return
    keys = sorted(post_keys)
    is_edited = among(connection, posts.c.key, keys)
    if connection.scalar(sa.select(sa.exists().where(is_edited, POST_TEXT == ""))):
        _drop_sums(connection, change(connection, grouping), is_edited, POST_TEXT == "")
    connection.execute(vectors.delete().where(among(connection, vectors.c.post_key, keys)))
    positions = _grouped(grouping, _post.position, is_edited)
    edited = story_posts.update().where(
        _post.grouping_key == grouping.key, _post.position.in_(positions)
    )
    connection.execute(edited.values(moved=last_move(connection, grouping.key) + 1))
    _unsettle(
        connection, grouping, _story.story_id.in_(_grouped(grouping, _post.story_id, is_edited))
    )


def note_expiry(connection: Connection, dataset: str) -> None:
    """Drop the embeddings of text that was blanked, and outdate the index. The trees stay."""
    if grouping := find_grouping(connection, dataset, lock=True):
        ours = vectors.c.grouping_key == grouping.key
        embedded = posts.c.key.in_(sa.select(vectors.c.post_key).where(ours))
        _drop_sums(connection, grouping, embedded, POST_TEXT == "")
        is_blank = sa.exists().where(posts.c.key == vectors.c.post_key, POST_TEXT == "")
        connection.execute(vectors.delete().where(ours, is_blank))
        with_text = sa.exists().select_from(GROUPED_POSTS).where(POST_TEXT != "")
        with_text = with_text.where(_post.grouping_key == grouping.key)
        is_headless = ~with_text.where(_post.position == _story.headline)
        _unsettle(
            connection, grouping, is_headless, with_text.where(_post.story_id == _story.story_id)
        )
        change(connection, grouping, index_token=uuid.uuid4().hex)


def discard_stories(connection: Connection, dataset: str) -> None:
    """Drop the trees when posts are deleted. The next run groups the rest in the same way."""
    if grouping := find_grouping(connection, dataset, lock=True):
        restart(connection, grouping)


def _grouped(grouping: Grouping, column: sa.Column[int], *where: Any) -> sa.Select[Any]:
    query = sa.select(column).join_from(posts, story_posts, holds_post(grouping))
    return query.where(*where).correlate(None)


def _unsettle(connection: Connection, grouping: Grouping, *where: Any) -> None:
    """Have the next run find the origins and headlines of these stories again."""
    ours = stories.update().where(_story.grouping_key == grouping.key, _story.size > 1, *where)
    connection.execute(ours.values(unsettled=1))


def _drop_sums(connection: Connection, grouping: Grouping, *where: Any) -> None:
    """Drop the sums that these posts are part of. They are made again from the other posts."""
    in_their_story = sa.exists().where(
        _post.grouping_key == grouping.key,
        _post.position == centroids.c.root,
        _post.story_id.in_(_grouped(grouping, _post.story_id, *where)),
    )
    connection.execute(
        centroids.delete().where(centroids.c.grouping_key == grouping.key, in_their_story)
    )
