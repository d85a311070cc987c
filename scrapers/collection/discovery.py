"""Takes one platform's search for a dataset's keywords from its plan to a sample of feeds."""

from collections.abc import Callable
from dataclasses import dataclass

from nextpoll.errors import NextpollError
from nextpoll.plurals import counted
from scrapers.collection.options import DrawOptions, SearchOptions, SearchScope
from scrapers.collection.plans import SEARCH, queue_searches, search_lane, searches_left
from scrapers.collection.searching import Estimate, draw, estimate
from scrapers.collection.walks import ListingWalk
from scrapers.fetching.guard import allowance
from scrapers.fetching.settings import FetchArguments
from scrapers.platforms.api import ApiAdapter
from scrapers.platforms.registry import Adapters
from warehouse.collection.keywords import load_keywords
from warehouse.collection.searches import KeywordHit, platform_hits
from warehouse.collection.tasks import TaskLane, TaskState, count_tasks
from warehouse.database import Connection, chunks
from warehouse.datasets import add_feed
from warehouse.feeds.profiles import feed_id_of
from warehouse.hosts import allow_hosts
from warehouse.workspace import Workspace


@dataclass(frozen=True)
class Discovery:
    workspace: Workspace
    dataset: str
    adapter: ApiAdapter
    keywords: list[str]

    @classmethod
    def of(
        cls, workspace: Workspace, key: str, scope: SearchScope, keywords: list[str] | None = None
    ) -> "Discovery":
        """Set up the search ``DATASET|PLATFORM``, by default for the dataset's own keywords."""
        dataset, platform = key.split("|", 1)
        adapter = Adapters(workspace).api(platform, scope.base_url)
        if not (keywords := keywords or load_keywords(workspace.artifacts, dataset)):
            raise NextpollError(
                f"The dataset {dataset!r} has no keywords. Run 'nextpoll keywords URL' first, or "
                "give --keywords FILE, which the job load_keywords takes."
            )
        return cls(workspace, dataset, adapter, keywords[: scope.max_keywords])

    @property
    def lane(self) -> TaskLane:
        return search_lane(self.dataset, self.adapter)

    def plan(self, options: SearchOptions) -> tuple[list[ListingWalk], Estimate]:
        """Work out what is left to search for, and what that will take."""
        wanted = (self.keywords, options.per_keyword, options.rescan)
        with self.workspace.database.read() as connection:
            walks = searches_left(connection, self.dataset, self.adapter, *wanted)
        delay = FetchArguments(delay=options.delay).delay_under(self.workspace.config.fetching)
        return walks, estimate(self.adapter, walks, delay)

    def queue(self, walks: list[ListingWalk], warn: Callable[[str], None]) -> None:
        adapter = self.adapter
        if skipped := [keyword for keyword in self.keywords if not adapter.search(keyword, None)]:
            how_many = counted(len(skipped), "keyword")
            warn(f"{adapter.label} cannot search for {how_many}, such as {skipped[0]!r}.")
        if walks:
            adapter.request(walks[0].call)  # A missing credential shows before anything is queued.
        with self.workspace.database.write() as connection:
            queue_searches(connection, self.lane, walks)
            if adapter.base_url != adapter.default_base_url:
                allow_hosts(connection, self.dataset, [allowance(adapter.base_url)])

    def hits(self) -> list[KeywordHit]:
        wanted = {keyword.casefold() for keyword in self.keywords}
        platform, server = self.adapter.platform, self.adapter.base_url
        with self.workspace.database.read() as connection:
            hits = platform_hits(connection, self.dataset, platform, server)
        return [hit for hit in hits if hit.keyword.casefold() in wanted]

    def add_sample(self, options: DrawOptions, now: int, warn: Callable[[str], None]) -> int:
        """Add the profiles found, or a sample of them, as feeds, and return their number."""
        with self.workspace.database.read() as connection:
            waiting = count_tasks(connection, self.dataset, SEARCH, self.lane)[TaskState.WAITING]
        if options.size is not None and waiting:
            warn("The sample is drawn once the search has finished. Run it again to go on.")
            return 0
        sample = draw(self.hits(), options.size, options.seed)
        if len(sample) < (options.size or 0):
            warn(f"The sample is short: the search found {counted(len(sample), 'profile')}.")
        for chunk in chunks(sample):
            with self.workspace.database.write() as connection:
                for hit in chunk:
                    self._watch(connection, hit, now)
        return len(sample)

    def _watch(self, connection: Connection, hit: KeywordHit, now: int) -> None:
        add_feed(
            connection,
            self.dataset,
            feed_id_of(self.adapter.platform, hit.profile_id),
            platform=self.adapter.platform,
            source=hit.source,
            base_url=self.adapter.base_url,
            title=hit.title,
            profile_key=hit.profile_key,
            now=now,
        )
