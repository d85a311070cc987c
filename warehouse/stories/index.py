"""Opens the search index, which stories share with the search of posts."""

from collections.abc import Callable

import tantivy

from warehouse.search.index import Patience, open_index
from warehouse.stories.groupings import require_grouping
from warehouse.workspace import Workspace


def current_index(
    workspace: Workspace,
    dataset: str,
    *,
    wait: bool = True,
    say: Callable[[str], None] = lambda _: None,
) -> tantivy.Index:
    """Bring the index up to date, and open it. Without ``wait``, a busy one is taken as it is."""
    with workspace.database.read() as connection:
        require_grouping(connection, dataset)
    return open_index(workspace, dataset, Patience.WHOLE if wait else Patience.STORIES, say).index
