"""The base of every crawl: a frontier in the warehouse, drained in batches."""

import asyncio
import contextlib
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from scrapy.http import Response

from nextpoll.crawling.admission import Admission, Judge, offer
from nextpoll.crawling.outcomes import CrawlKind, Ending, Outcome, Reason, UrlState
from nextpoll.crawling.visits import FrontierEntry, StoredPage, Visit
from nextpoll.plurals import counted
from nextpoll.webpages.robots import Robots
from scrapers.crawling.arguments import CrawlArguments
from scrapers.crawling.hosts import Hosts
from scrapers.crawling.visitor import Visitor
from scrapers.fetching.settings import MEGABYTE
from scrapers.fetching.spider import Spider
from warehouse.crawling import crawls
from warehouse.crawling.crawls import Crawl, CrawlBusyError
from warehouse.crawling.frontier import Frontier
from warehouse.crawling.pages import PageStore
from warehouse.crawling.results import count_pages, summarise
from warehouse.database import Connection

Arguments = TypeVar("Arguments", bound=CrawlArguments)

BATCH_SECONDS = 1
BATCH_BYTES = 16 * MEGABYTE
_ORPHAN_GRACE_SECONDS = 3


class CrawlSpider(Spider[Arguments]):
    """Fetches the best queued URLs, stores each batch in one transaction, and queues its links.

    One process at a time runs a crawl. A run that was killed is resumed by the next, which
    fetches again only what was not committed. Subclasses override the hooks, from
    ``starts_new_pass`` to ``on_visits``.
    """

    kind: CrawlKind
    keeps_text = False
    # How many URLs are out at once, waiting in their hosts' queues or being fetched.
    window = 256
    batch_size = 64

    crawl_key: int
    pass_number: int
    # Anything that JSON can carry. It is saved with each write, and empty in a new pass.
    checkpoint: dict[str, Any]
    # When false, links are stored and not followed. Redirects always are.
    following = True
    _transaction: Connection | None = None

    def starts_new_pass(self, earlier: Crawl) -> bool:
        """Otherwise the latest pass goes on. A new one holds each URL back until it is reached."""
        return earlier.ending is not None

    async def crawl(self) -> Ending:
        self.enqueue(self.arguments.seeds)
        return await self.drain()

    def prioritise(self, visit: Visit) -> Sequence[float | None]:
        """A priority for each of ``visit.links``, or None to hold it back. The highest counts."""
        return [-1.0 - visit.entry.depth] * len(visit.links)

    def next_entries(self, room: int) -> list[FrontierEntry]:
        """At most ``room`` entries to fetch next. With an order of your own, use ``take``."""
        with self.workspace.database.read() as connection:
            return self.frontier.best(connection, room)

    def is_due(self, entry: FrontierEntry, stored: StoredPage) -> bool:
        """If not, no request is made: the stored page stands, and its links are followed."""
        return True

    def on_visits(self, connection: Connection, visits: Sequence[Visit]) -> None:
        """Called with every visit, whatever came of it, in the transaction that stores it."""

    async def run(self) -> Mapping[str, Any]:
        earlier = await self._acquire()
        self.crawl_key = earlier.key
        heartbeat = asyncio.create_task(self._keep_lease())
        try:
            self._open(earlier)
            ending = await self.crawl()
            with self.workspace.database.write() as connection:
                crawls.renew_lease(connection, self.crawl_key, time.time())
                self._save_pass(connection, ending, int(time.time()))
            with self.workspace.database.read() as connection:
                summary = summarise(connection, self.crawl_key, self.pass_number)
            return {"ending": ending, "pass_number": self.pass_number, **summary}
        finally:
            heartbeat.cancel()
            with self.workspace.database.write() as connection:
                crawls.release_crawl(connection, self.crawl_key)

    @contextlib.contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction under the lease, which also saves the frontier and the checkpoint.

        Within another, as in ``on_visits``, it is that one. Do not await inside it.
        """
        if self._transaction is not None:
            yield self._transaction
            return
        with self.workspace.database.write() as connection:
            crawls.renew_lease(connection, self.crawl_key, time.time())
            self._transaction = connection
            try:
                yield connection
            finally:
                self._transaction = None
            self.frontier.save(connection)
            self._save_pass(connection)

    def enqueue(
        self, urls: Iterable[str], depth: int = 0, priority: float = 0.0
    ) -> list[FrontierEntry]:
        """Queue those of these canonical URLs that are in scope and new to this pass."""
        urls = list(urls)
        with self.writing() as connection:
            self.frontier.load(connection, urls)
            entries = [self.frontier[url] for url in urls]
            for entry in entries:
                if offer(entry, depth, priority, None, self.admission.of_listed):
                    self.frontier.changed(entry)
            return entries

    def rescore(self, priorities: Mapping[str, float | None]) -> None:
        """Set the priorities of links not yet fetched, up or down. None holds one back."""
        with self.writing() as connection:
            self.frontier.load(connection, priorities)
            for url, priority in priorities.items():
                self._requeue(self.frontier[url], priority)

    def take(self, urls: Iterable[str]) -> list[FrontierEntry]:
        """The entries of those of these links that may be fetched and have not been."""
        urls = list(urls)
        if not urls:
            return []
        with self.writing() as connection:
            self.frontier.load(connection, urls)
            entries = [self.frontier[url] for url in urls]
            return [entry for entry in entries if self._requeue(entry, entry.priority)]

    def stop(self) -> None:
        """Make ``drain`` store what has arrived and return."""
        self._stopping = True
        self._wake.set()

    async def drain(self) -> Ending:
        """Fetch what ``next_entries`` gives until it has no more, or a limit is reached."""
        self._stopping = False
        try:
            while not self._stopping:
                room = min(self.window, self.pages_left) - len(self.frontier.out)
                if room > 0:
                    self._launch(self.next_entries(room))
                if not self.frontier.out:
                    return Ending.EXHAUSTED if self.pages_left > 0 else Ending.MAX_PAGES
                await self._batch_is_ready()
                self._commit(self._collect())
            return Ending.STOPPED
        except asyncio.CancelledError:
            self._commit(self._collect())
            raise
        finally:
            self._recall()

    async def visit(self, entries: Iterable[FrontierEntry]) -> list[Visit]:
        """Fetch exactly these, and store them in this order. Not while ``drain`` runs."""
        try:
            visits = self._launch(entries)
            await asyncio.gather(*self._tasks)
            self._collect()
            self._commit(visits)
            return visits
        finally:
            self._recall()

    @property
    def pages_left(self) -> int:
        limit = self.arguments.max_pages
        return 2**62 if limit is None else limit - self.pages_fetched

    async def robots_for(self, url: str) -> Robots:
        return (await self._hosts.host_for(url)).robots

    async def download(self, url: str, max_bytes: int) -> Response:
        """A file that is no page and is not stored, such as a sitemap; or ``NotFetchedError``."""
        return await self._visitor.download(url, max_bytes)

    async def _acquire(self) -> Crawl:
        # The child of a command that was killed takes a moment to notice and go.
        deadline = time.monotonic() + _ORPHAN_GRACE_SECONDS
        while True:
            try:
                with self.workspace.database.write() as connection:
                    return crawls.acquire_crawl(
                        connection, self.kind, self.arguments.name, time.time()
                    )
            except CrawlBusyError:
                if time.monotonic() > deadline:
                    raise
            await asyncio.sleep(0.25)

    async def _keep_lease(self) -> None:
        with contextlib.suppress(CrawlBusyError):  # The next write reports it.
            while True:
                await asyncio.sleep(crawls.LEASE_SECONDS / 6)
                with self.workspace.database.write() as connection:
                    crawls.renew_lease(connection, self.crawl_key, time.time())

    def _open(self, earlier: Crawl) -> None:
        arguments = self.arguments
        is_new = earlier.pass_number == 0 or self.starts_new_pass(earlier)
        with self.workspace.database.write() as connection:
            crawls.renew_lease(connection, self.crawl_key, time.time())
            self.pass_number, self.checkpoint = earlier.pass_number, earlier.checkpoint
            if is_new:
                self.pass_number = crawls.start_pass(connection, self.crawl_key, int(time.time()))
                self.checkpoint = {}
            crawls.save_arguments(connection, self.crawl_key, arguments.model_dump(mode="json"))
            self._save_pass(connection)
            self.frontier = Frontier(connection, self.crawl_key)
            self.pages_fetched = count_pages(connection, self.crawl_key)
        self.store = PageStore(self.crawl_key, self.pass_number, self.keeps_text)
        self.guard.allow(arguments.seeds)
        max_redirects = self.settings.getint("REDIRECT_MAX_TIMES")
        seeds = [*arguments.seeds, *self.checkpoint.get("moved_seeds", ())]
        self.admission = Admission(arguments.scope, seeds, arguments.max_depth, max_redirects)
        settings = self.workspace.config.crawling
        self._hosts = Hosts(self, settings.max_crawl_delay_seconds)
        max_bytes = int(settings.max_page_megabytes * MEGABYTE)
        self._visitor = Visitor(self._hosts, max_bytes, max_redirects)
        self._tasks: set[asyncio.Task[None]] = set()
        self._arrived: list[Visit] = []
        self._arrived_bytes = 0
        self._wake = asyncio.Event()

    def _save_pass(
        self, connection: Connection, ending: Ending | None = None, ended_at: int | None = None
    ) -> None:
        crawls.save_pass(
            connection, self.crawl_key, self.pass_number, self.checkpoint, ending, ended_at
        )

    def _requeue(self, entry: FrontierEntry, priority: float | None) -> bool:
        self.frontier.changed(entry)
        return entry.url not in self.frontier.out and self.admission.rescore(entry, priority)

    def _launch(self, entries: Iterable[FrontierEntry]) -> list[Visit]:
        entries = self.frontier.hand_out(entries)
        with self.workspace.database.read() as connection:
            stored = self.store.stored(connection, [entry.number for entry in entries])
        visits = [Visit(entry, stored.get(entry.number)) for entry in entries]
        self._tasks.update(asyncio.create_task(self._make(visit)) for visit in visits)
        return visits

    async def _make(self, visit: Visit) -> None:
        if visit.stored and visit.was_live and not self.is_due(visit.entry, visit.stored):
            visit.outcome = visit.stored.outcome
        else:
            await self._visitor.make(visit)
        self._arrived.append(visit)
        self._arrived_bytes += len(visit.document.html) if visit.document else 0
        full = len(self._arrived) >= min(self.batch_size, len(self.frontier.out))
        if full or self._arrived_bytes > BATCH_BYTES:
            self._wake.set()

    async def _batch_is_ready(self) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(BATCH_SECONDS):
                await self._wake.wait()

    def _collect(self) -> list[Visit]:
        for task in [task for task in self._tasks if task.done()]:
            self._tasks.remove(task)
            task.result()  # A bug stops the run.
        arrived, self._arrived, self._arrived_bytes = self._arrived, [], 0
        self._wake.clear()
        return arrived

    def _recall(self) -> None:
        """Give up what is still out. It stays queued."""
        for task in self._tasks:
            task.cancel()
        self._tasks.clear()
        self._arrived.clear()
        self.frontier.out.clear()

    def _commit(self, visits: Sequence[Visit]) -> None:
        if visits:
            with self.writing() as connection:
                self._store(connection, visits)
        pages, known = counted(self.pages_fetched, "page"), counted(self.frontier.size, "URL")
        self.progress(f"Fetched {pages}; {known} known.")

    def _store(self, connection: Connection, visits: Sequence[Visit]) -> None:
        standing = {visit.entry.number: visit for visit in visits if visit.stored_page_stands}
        for number, links in self.store.links_from(connection, list(standing)).items():
            standing[number].links = links
        self.frontier.load(connection, (url for visit in visits for url in visit.targets))
        self.store.store(connection, visits, self.frontier)
        for visit in visits:
            entry = self.frontier.out.pop(visit.url)
            entry.state = UrlState.SKIPPED if visit.reason else UrlState.FETCHED
            entry.reason, entry.detail = visit.reason, visit.detail
            self.frontier.changed(entry)
            self.pages_fetched += not (visit.reason or visit.redirect_url)
        for visit in visits:
            if visit.redirect_url:
                self._follow_redirect(connection, visit.entry, visit.redirect_url)
            elif visit.links:
                self._follow_links(connection, visit)
        self.frontier.save(connection)
        self.on_visits(connection, visits)

    def _follow_links(self, connection: Connection, visit: Visit) -> None:
        entry, admission = visit.entry, self.admission
        following = self.following and not self._is_in_a_mirror(connection, visit)
        priorities = self.prioritise(visit) if following else [None] * len(visit.links)
        for link, priority in zip(visit.links, priorities, strict=True):
            judge: Judge = admission.of_unwanted_link if priority is None else admission.of_link
            if link.nofollow:
                judge = admission.of_nofollow_link
            target = self.frontier[link.url]
            if offer(target, entry.depth + 1, priority or 0.0, entry, judge):
                self.frontier.changed(target)

    def _is_in_a_mirror(self, connection: Connection, visit: Visit) -> bool:
        """One duplicate may still lead somewhere new by a relative link; two in a row do not."""
        number = visit.entry.parent_number
        if visit.outcome != Outcome.DUPLICATE or number is None:
            return False
        parent = self.store.stored(connection, [number]).get(number)
        return parent is not None and parent.outcome == Outcome.DUPLICATE

    def _follow_redirect(self, connection: Connection, entry: FrontierEntry, url: str) -> None:
        # A seed that has moved takes the scope with it.
        if entry.url in self.admission.seeds and url not in self.admission.seeds:
            self.admission.add_seed(url)
            self.checkpoint.setdefault("moved_seeds", []).append(url)
        target, judge = self.frontier[url], self.admission.of_redirect(entry)
        if offer(target, entry.depth, entry.priority, entry, judge, entry.redirects + 1):
            self.frontier.changed(target)
        earlier = entry
        for _ in range(entry.redirects):
            if earlier.parent_number is None:
                return
            if earlier.parent_number == target.number:
                entry.reason, entry.detail = Reason.TOO_MANY_REDIRECTS, "it redirects in a loop"
                return
            (earlier,) = self.frontier.numbered(connection, [earlier.parent_number])
