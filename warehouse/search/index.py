"""The search index of posts and stories: a tantivy folder that follows the warehouse.

It has a document for each post, with the post's story once it has one. It is only a cache, so a
machine that lacks it, or whose copy is behind, catches up by itself. It grows in steps, the newest
posts first, so that these are found within seconds also while millions wait for their turn.
"""

import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from enum import Enum, auto
from pathlib import Path

import sqlalchemy as sa
import tantivy
from filelock import FileLock, Timeout

from warehouse.artifacts import Artifacts
from warehouse.database import Connection
from warehouse.monitor.heartbeat import is_watched
from warehouse.search.folders import index_folder
from warehouse.search.indexing import DatasetState, IndexProgress, take_step
from warehouse.stories.groupings import find_grouping, last_move
from warehouse.tables.posts import datasets
from warehouse.workspace import Workspace

_FORMAT = 3
_PROGRESS = "progress.json"
# A step that a page waits for is short.
_SHORT_STEP, _LONG_STEP = 10_000, 50_000
_LOCK_SECONDS = 0.2


class Patience(Enum):
    """How long a reader waits for an index that is behind."""

    WHOLE = auto()  # Until it has all that is stored now.
    STORIES = auto()  # Until it has every grouped post, unless another process is at that.
    BRIEF = auto()  # For one short step, unless another process is at that or soon will be.


@dataclass(frozen=True)
class OpenIndex:
    """An index to search. Unless it ``is_whole``, some posts are yet to be indexed."""

    index: tantivy.Index
    is_whole: bool


def open_index(
    workspace: Workspace,
    dataset: str,
    patience: Patience = Patience.BRIEF,
    say: Callable[[str], None] = lambda _: None,
) -> OpenIndex:
    """Bring the index up to date as far as there is ``patience``, and open it."""
    wanted: DatasetState | None = None
    has_tried = False
    while True:
        with workspace.database.read() as connection:
            state = _state(connection, dataset)
        if wanted is None or wanted.tokens != state.tokens:
            wanted = state  # Later posts are not waited for, or a busy poller would keep us here.
        if found := _opened(_folder(workspace, dataset, state), state):
            index, progress = found
            may_lag = has_tried or is_watched(workspace)
            if (
                progress.covers(wanted)
                or (patience is Patience.BRIEF and may_lag)
                or (patience is Patience.STORIES and may_lag and progress.covers_stories(wanted))
            ):
                # Without a watcher, the newest posts may be missing too.
                is_whole = progress.covers(wanted) or (progress.is_whole and is_watched(workspace))
                return OpenIndex(index, is_whole)
            if has_tried:
                say(f"Indexed {index.searcher().num_docs:,} posts so far.")
        is_brief = patience is Patience.BRIEF
        has_tried = _step(workspace, dataset, _SHORT_STEP if is_brief else _LONG_STEP)
        if found and not has_tried and patience is not Patience.WHOLE:
            return OpenIndex(index, progress.is_whole)


def advance_index(workspace: Workspace, dataset: str) -> bool:
    """Take one step if the index is behind, and say whether it was."""
    with workspace.database.read() as connection:
        state = _state(connection, dataset)
    progress = _progress(_folder(workspace, dataset, state), state)
    if progress and progress.covers(state):
        return False
    _step(workspace, dataset, _LONG_STEP if progress else _SHORT_STEP)
    return True


def _state(connection: Connection, dataset: str) -> DatasetState:
    query = sa.select(datasets.c.index_token, datasets.c.revision).filter_by(name=dataset)
    token, revision = connection.execute(query).first() or ("", 0)
    if not (grouping := find_grouping(connection, dataset)):
        return DatasetState(dataset, token, revision)
    move = last_move(connection, grouping.key)
    stories = grouping.key, grouping.index_token, grouping.position, move
    return DatasetState(dataset, token, revision, *stories)


def _folder(workspace: Workspace, dataset: str, state: DatasetState) -> Path:
    return index_folder(workspace, dataset) / f"{_FORMAT}-{state.token}"


def _progress(folder: Path, state: DatasetState) -> IndexProgress | None:
    """Return how far an index has come, unless it is missing or has stories that were dropped."""
    try:
        progress = IndexProgress(**json.loads((folder / _PROGRESS).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return None
    return None if progress.last_position and progress.trees != state.trees else progress


def _opened(folder: Path, state: DatasetState) -> tuple[tantivy.Index, IndexProgress] | None:
    """Open an index. One that is damaged counts as missing, and so is built again."""
    if progress := _progress(folder, state):
        with suppress(ValueError, OSError):
            return tantivy.Index.open(str(folder)), progress
    return None


def _step(workspace: Workspace, dataset: str, most: int) -> bool:
    """Index up to ``most`` posts of each kind, or return False if another process is at it."""
    parent = index_folder(workspace, dataset)
    try:
        with FileLock(f"{parent}+lock", timeout=_LOCK_SECONDS), workspace.database.read() as read:
            state = _state(read, dataset)
            folder = _folder(workspace, dataset, state)
            found = _opened(folder, state)
            # An index that is ahead of the warehouse is of another warehouse.
            progress = found[1] if found and found[1].revision <= state.revision else None
            if progress is None:
                shutil.rmtree(parent, ignore_errors=True)  # With any outdated index.
                folder.mkdir(parents=True)
            if not (progress and progress.covers(state)):
                progress = take_step(read, folder, state, progress, most)
                content = json.dumps(asdict(progress)).encode()
                Artifacts(str(folder)).write_bytes(_PROGRESS, content)
    except Timeout:
        return False
    return True
