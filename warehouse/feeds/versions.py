"""Keeps every wording of a post that was edited. The post itself always has the newest."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from nextpoll.feeds.edits import EditVerdict, Wording, fuller, judge, newest
from nextpoll.posts import NOTHING_CARRIED, Change, Post
from warehouse.database import Connection, chunks, insert_rows, storable
from warehouse.feeds.changes import log_changes
from warehouse.posts import CARRIED_COLUMNS, Head, carried_values
from warehouse.tables.feeds import post_versions
from warehouse.tables.posts import posts

_COLUMNS = ("post_key", "number", "seen_at", "title", "text")


def record_edits(
    connection: Connection, dataset: str, known: Sequence[tuple[Head, Post]], erases: bool, now: int
) -> None:
    """Compare a document's known posts with what is stored, and make a version of each edit.

    A post with neither title nor text never gets them, since they may have expired. But on
    a platform that ``erases`` withdrawn posts, one that is back does.
    """
    if all(head.text == post.text and head.title == post.title for head, post in known):
        return
    known = [
        (head, post)
        for head, post in known
        if head.title or head.text or (erases and head.withdrawn_at)
    ]
    pairs = [
        (Wording(head.title, head.text), Wording(storable(post.title), storable(post.text)))
        for head, post in known
    ]
    edited: dict[int, int | None] = {}
    completed: dict[int, int | None] = {}
    for (head, post), (old, new), verdict in zip(known, pairs, judge(pairs), strict=True):
        if verdict is EditVerdict.EDITED:
            edited[head.key] = _add_version(connection, head.key, old, newest(old, new), now)
            _reword(connection, head.key, newest(old, new), post)
        elif verdict is EditVerdict.FULLER:
            completed[head.key] = None
            _reword(connection, head.key, fuller(old, new), post)
    log_changes(connection, dataset, Change.EDITED, edited, now)
    log_changes(connection, dataset, Change.COMPLETED, completed, now)


def edited_posts(connection: Connection, post_keys: Collection[int]) -> set[int]:
    """Return those of the posts that have versions."""
    key = post_versions.c.post_key
    return {
        found
        for chunk in chunks(post_keys)
        for found in connection.scalars(sa.select(key).where(key.in_(chunk)))
    }


def _add_version(connection: Connection, key: int, old: Wording, new: Wording, now: int) -> int:
    last = connection.scalar(sa.select(sa.func.max(post_versions.c.number)).filter_by(post_key=key))
    rows = [(key, (last or 1) + 1, now, *new)]
    if not last:
        first_seen_at = connection.scalar(sa.select(posts.c.first_seen_at).filter_by(key=key))
        rows.insert(0, (key, 1, first_seen_at or now, *old))
    insert_rows(connection, post_versions, _COLUMNS, rows)
    return int(last or 1) + 1


def _reword(connection: Connection, key: int, wording: Wording, post: Post) -> None:
    values = wording._asdict()
    if post.carried != NOTHING_CARRIED and wording.text == storable(post.text):
        values |= zip(CARRIED_COLUMNS, carried_values(post.carried), strict=True)
    connection.execute(posts.update().filter_by(key=key).values(values))
