"""One round of collecting a dataset's histories: what it queues, and what it has brought."""

from dataclasses import dataclass
from typing import Any

from nextpoll.errors import NextpollError
from nextpoll.posts import FeedState
from scrapers.collection.options import HistoryOptions
from scrapers.collection.plans import queue_histories
from scrapers.platforms.registry import Adapters
from warehouse.collection.histories import feeds_by_state, stored_counts
from warehouse.datasets import dataset_revision
from warehouse.workspace import Workspace


@dataclass(frozen=True)
class HistoryRound:
    workspace: Workspace
    dataset: str
    posts_before: int

    @classmethod
    def begin(cls, workspace: Workspace, dataset: str) -> "HistoryRound":
        with workspace.database.read() as connection:
            if not feeds_by_state(connection, dataset).keys() - {FeedState.IMPORTED}:
                raise NextpollError(
                    f"The dataset {dataset!r} has no feeds to fetch. "
                    "Add some with 'nextpoll add' or 'nextpoll discover'."
                )
            return cls(workspace, dataset, stored_counts(connection, dataset)["posts"])

    def queue(self, options: HistoryOptions) -> None:
        interactions = options.max_interactions if options.interactions else 0
        wanted = (options.max_posts, interactions, options.rescan)
        with self.workspace.database.write() as connection:
            queue_histories(connection, self.dataset, Adapters(self.workspace), *wanted)

    def totals(self) -> tuple[int, dict[str, Any]]:
        """Return the dataset's revision, and the counts of what it holds now."""
        with self.workspace.database.read() as connection:
            states = feeds_by_state(connection, self.dataset)
            counts = stored_counts(connection, self.dataset)
            return dataset_revision(connection, self.dataset), {
                "feeds": sum(states.values()),
                "feeds_by_state": states,
                "new_posts": max(0, counts["posts"] - self.posts_before),
                **counts,
            }
