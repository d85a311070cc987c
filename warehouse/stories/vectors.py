"""Stores each post's embedding, so that it is made once, and the sums of the pool's stories."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import sqlalchemy as sa

from warehouse.bulk import among, rows_among
from warehouse.database import Connection, insert_rows
from warehouse.post_queries import POST_TEXT
from warehouse.stories.groupings import SAMPLE_ORDER, Grouping
from warehouse.stories.trees import StoredTrees
from warehouse.tables.posts import posts
from warehouse.tables.stories import centroids, story_posts, vectors

if TYPE_CHECKING:
    from nextpoll.stories.embedding import Encoder, Vectors

_SAMPLE_POSTS = 256


class PostVectors:
    """The embeddings of one batch: those that are stored, and those that it has to make."""

    def __init__(
        self, connection: Connection, encoder: "Encoder", post_keys: Sequence[int]
    ) -> None:
        query = sa.select(vectors.c.post_key, vectors.c.vector).filter_by(model=encoder.fingerprint)
        self._stored = dict(rows_among(connection, query, vectors.c.post_key, post_keys))
        self._encoder, self._keys = encoder, post_keys
        self.new: dict[int, bytes] = {}

    def of(self, texts: Sequence[str]) -> "Vectors":
        """Give a row for each post of the batch. One whose text is empty needs none."""
        wanted = {key: text for key, text in zip(self._keys, texts, strict=True) if text}
        missing = {key: text for key, text in wanted.items() if key not in self._stored}
        made = self._encoder.embed(list(missing.values()))
        self.new = {key: vector.tobytes() for key, vector in zip(missing, made, strict=True)}
        known, width = self._stored | self.new, self._encoder.width
        rows = [known[key] if key in wanted else bytes(width) for key in self._keys]
        return np.frombuffer(b"".join(rows), np.int8).reshape(-1, width)

    def store(self, connection: Connection, grouping: Grouping) -> None:
        """Store the new ones, but for those of posts that have lost their text meanwhile."""
        with_text = sa.select(posts.c.key).where(POST_TEXT != "")
        rows = [
            (key, grouping.key, self._encoder.fingerprint, self.new[key])
            for (key,) in rows_among(connection, with_text, posts.c.key, self.new)
        ]
        columns = ("post_key", "grouping_key", "model", "vector")
        insert_rows(connection, vectors, columns, rows, replace=True)


def read_centroids(connection: Connection, grouping: Grouping) -> dict[int, bytes]:
    query = sa.select(centroids.c.root, centroids.c.vector).filter_by(grouping_key=grouping.key)
    return {root: bytes(vector) for root, vector in connection.execute(query)}


def surviving_vectors(
    connection: Connection, grouping: Grouping, encoder: "Encoder", root: int
) -> "Vectors":
    """Sample the embeddings of the story that has this post, to replace a sum that was dropped."""
    [node] = StoredTrees(connection, grouping.key).nodes([root])
    query = (
        sa.select(vectors.c.vector)
        .join_from(story_posts, vectors, vectors.c.post_key == story_posts.c.post_key)
        .where(story_posts.c.grouping_key == grouping.key, story_posts.c.story_id == node.story)
        .where(vectors.c.model == encoder.fingerprint)
    )
    rows = connection.scalars(query.order_by(*SAMPLE_ORDER).limit(_SAMPLE_POSTS))
    return np.frombuffer(b"".join(rows), np.int8).reshape(-1, encoder.width)


def store_centroids(
    connection: Connection, grouping: Grouping, old: Mapping[int, bytes], new: Mapping[int, bytes]
) -> None:
    ended: list[Any] = sorted(old.keys() - new.keys())
    ours = centroids.c.grouping_key == grouping.key
    connection.execute(centroids.delete().where(ours, among(connection, centroids.c.root, ended)))
    rows = [(grouping.key, root, each) for root, each in new.items() if old.get(root) != each]
    insert_rows(connection, centroids, centroids.c.keys(), rows, replace=True)
