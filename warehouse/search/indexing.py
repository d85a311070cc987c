"""One step of the search index towards the warehouse. A step that was killed can be repeated."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import sqlalchemy as sa
import tantivy

from warehouse.bulk import among
from warehouse.cycle_collector import collector_paused
from warehouse.database import Connection
from warehouse.feeds.changes import change_keys_after, newest_change
from warehouse.post_queries import keys_of
from warehouse.search.documents import COLUMNS, SCHEMA, documents, new_index
from warehouse.search.matching import Search, in_range
from warehouse.stories.groupings import GROUPED_POSTS
from warehouse.tables.posts import posts
from warehouse.tables.stories import story_posts

_POSTS_PER_READ = 10_000
_WRITER_BYTES = 64_000_000

_post = story_posts.c


@dataclass(frozen=True)
class DatasetState:
    """How far a dataset has come in the warehouse. ``trees`` is its grouping's token."""

    dataset: str
    token: str
    revision: int
    grouping_key: int | None = None
    trees: str = ""
    position: int = 0
    move: int = 0

    @property
    def tokens(self) -> tuple[str, str]:
        return self.token, self.trees


@dataclass
class IndexProgress:
    """What is indexed: a span of the posts' keys, and a span of the grouped posts' positions.

    Each grows upwards with what is new, and downwards until its first number is 1.
    """

    first_key: int
    last_key: int
    change: int
    # The dataset's revision when no newer post or change was left.
    revision: int = -1
    trees: str = ""
    first_position: int = 1
    last_position: int = 0
    move: int = 0

    @property
    def is_whole(self) -> bool:
        return self.first_key == 1

    def covers_stories(self, state: DatasetState) -> bool:
        has_all = self.first_position == 1 and self.last_position >= state.position
        return has_all and self.move >= state.move

    def covers(self, state: DatasetState) -> bool:
        return self.is_whole and self.revision >= state.revision and self.covers_stories(state)


@collector_paused()
def take_step(
    connection: Connection,
    folder: Path,
    state: DatasetState,
    earlier: IndexProgress | None,
    most: int,
) -> IndexProgress:
    if earlier:
        progress = replace(earlier)
    else:
        newest = max(
            connection.scalars(keys_of(state.dataset, newest_first=True).limit(1)), default=0
        )
        progress = IndexProgress(newest + 1, newest, newest_change(connection, state.dataset))
    step = _Step(connection, new_index(folder), state, progress, most)
    step.take_grouped()
    step.take_new()
    # Older posts wait for the grouped ones, or many would be indexed twice.
    if not progress.is_whole and progress.covers_stories(state):
        step.take_older()
    step.commit()
    return progress


class _Step:
    """A grouped post's document replaces any other, and only its own kind replaces it."""

    def __init__(
        self,
        connection: Connection,
        index: tantivy.Index,
        state: DatasetState,
        progress: IndexProgress,
        most: int,
    ) -> None:
        self._connection, self._state, self._progress = connection, state, progress
        self._most = most
        self._searcher, self._writer = index.searcher(), index.writer(_WRITER_BYTES, num_threads=1)
        self._added: set[int] = set()

    def take_grouped(self) -> None:
        state, progress = self._state, self._progress
        query = (
            sa.select(*COLUMNS, _post.position, _post.story_id)
            .select_from(GROUPED_POSTS)
            .where(_post.grouping_key == state.grouping_key)
        )
        if not progress.last_position:
            progress.first_position, progress.last_position = state.position + 1, state.position
        elif progress.move < state.move:
            # "+ 0" keeps the planner on the index of the moves.
            known = (_post.position + 0).between(progress.first_position, progress.last_position)
            self._put(query.where(_post.moved > progress.move, known), replaces=True)
        progress.trees, progress.move = state.trees, state.move
        last = min(state.position, progress.last_position + self._most)
        first = max(1, progress.first_position - self._most)
        for low, high in ((progress.last_position + 1, last), (first, progress.first_position - 1)):
            if low <= high:
                self._put(query.where(_post.position.between(low, high)), replaces=True)
        progress.first_position, progress.last_position = first, last

    def take_new(self) -> None:
        state, progress = self._state, self._progress
        if progress.revision == state.revision:
            return  # Looking means passing over the later posts of all other datasets.
        later = keys_of(state.dataset).where(posts.c.key > progress.last_key)
        keys = self._connection.scalars(later.limit(self._most)).all()
        self._add_missing(keys)
        progress.last_key = max(keys, default=progress.last_key)
        changes = change_keys_after(self._connection, state.dataset, progress.change, self._most)
        if changed := {change.post_key for change in changes} - self._added:
            # The edit of a grouped post is among the moves, and an older post's turn will come.
            ungrouped = Search.term_set_query(SCHEMA, "key", list(changed)).and_must_not_match(
                Search.exists_query("story")
            )
            self._put(self._of(self._keys(ungrouped, len(changed))), replaces=True)
        progress.change = max((change.key for change in changes), default=progress.change)
        if max(len(keys), len(changes)) < self._most:
            progress.revision = state.revision

    def take_older(self) -> None:
        older = keys_of(self._state.dataset, newest_first=True)
        older = older.where(posts.c.key < self._progress.first_key).limit(self._most)
        keys = self._connection.scalars(older).all()
        self._add_missing(keys)
        self._progress.first_key = keys[-1] if len(keys) == self._most else 1

    def commit(self) -> None:
        self._writer.commit()
        self._writer.wait_merging_threads()

    def _add_missing(self, keys: Sequence[int]) -> None:
        if keys:
            span = in_range("key", min(keys), max(keys))
            self._put(self._of(set(keys) - self._added - self._keys(span, len(keys))))

    def _keys(self, search: Search, most: int) -> set[int]:
        hits = self._searcher.search(search, most, count=False).hits
        values = self._searcher.fast_field_values("key", [address for _, address in hits])
        return {int(value or 0) for value in values}

    def _of(self, keys: Collection[int]) -> sa.Select[Any]:
        return sa.select(*COLUMNS).where(among(self._connection, posts.c.key, sorted(keys)))

    def _put(self, query: sa.Select[Any], replaces: bool = False) -> None:
        result = self._connection.execute(query, execution_options={"yield_per": _POSTS_PER_READ})
        for rows in result.partitions():
            keys = [row[0] for row in rows]
            self._added.update(keys)
            if replaces and self._searcher.num_docs:
                self._writer.delete_documents_by_query(Search.term_set_query(SCHEMA, "key", keys))
            for document in documents(rows):
                self._writer.add_json(document)
