"""What the spiders of collection are told."""

from scrapers.fetching.settings import FetchArguments
from warehouse.collection.tasks import TaskLane


class QueueArguments(FetchArguments):
    dataset: str
    job: str
    # Only this one, instead of all that have tasks waiting.
    lane: TaskLane | None = None
    wait: bool = True
    max_requests: int | None = None
    max_dollars: float | None = None
