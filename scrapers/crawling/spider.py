"""The base of every crawl: a frontier in the warehouse, drained in batches."""

import asyncio
import contextlib
import copy
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from scrapy.http import Response

from nextpoll.crawling.admission import Admission, offer, respell
from nextpoll.crawling.outcomes import (
    LIVE_OUTCOMES,
    SEEN_CHANGES,
    CrawlKind,
    Ending,
    PageChange,
    Reason,
    UrlState,
)
from nextpoll.crawling.visits import FrontierEntry, StoredPage, Visit, why_no_page
from nextpoll.errors import NextpollError
from nextpoll.plurals import counted
from nextpoll.webpages.robots import Robots
from scrapers.crawling.arguments import CrawlArguments
from scrapers.crawling.visitor import Visitor
from scrapers.crawling.window import Window
from scrapers.fetching.spider import Spider
from warehouse.crawling import crawls, results
from warehouse.crawling.crawls import Crawl, CrawlBusyError
from warehouse.crawling.frontier import Frontier, queue_failed_again
from warehouse.crawling.pages import PageStore
from warehouse.database import Connection
from warehouse.errors import UnstorableError
from warehouse.writer import TRY_SECONDS

Arguments = TypeVar("Arguments", bound=CrawlArguments)
Result = TypeVar("Result")

_ORPHAN_GRACE_SECONDS = 3
# How many windows of URLs may be out, with those that wait for stalled hosts.
_MOST_WINDOWS = 4


class NoPageError(NextpollError):
    """A run could fetch no page. Its pass ends as failed."""


class CrawlSpider(Spider[Arguments]):
    """Fetches the best queued URLs, stores each batch in one transaction, and queues its links.

    One process at a time runs a crawl. A run that was killed is resumed by the next, which
    fetches again only what was not committed. Subclasses override the hooks, from ``replaces``
    to ``on_visits``. Those that are not coroutines run in threads and may use the warehouse. They
    are called again if their transaction fails, with the frontier and the checkpoint as before.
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

    def replaces(self, connection: Connection, earlier: Crawl) -> bool:
        """Say whether this run starts from nothing. ``try_seeds`` and then ``clear`` follow."""
        return False

    def holds_pages(self, connection: Connection) -> bool:
        """Say whether the crawl has anything to lose."""
        return results.has_seen_a_page(connection, self.crawl_key)

    async def try_seeds(self) -> None:
        """Fail unless a seed gives a page, so that nothing is cleared in vain."""
        seeds, problems = self.arguments.seeds, []
        for start in range(0, len(seeds), self.batch_size):
            batch = seeds[start : start + self.batch_size]
            previews = map(self.visitor.preview, batch, map(self.arguments.typed_seeds.get, batch))
            for visit in await asyncio.gather(*previews):
                if visit.outcome in LIVE_OUTCOMES:
                    return
                problems.append(why_no_page(visit.url, visit.detail, visit.outcome, visit.status))
        raise NextpollError(
            f"No page could be fetched, so the {self.kind} {self.arguments.name!r} stays as it "
            f"was. {'; '.join(problems[:3])}. Check the address, or try again later."
        )

    def clear(self, connection: Connection) -> None:
        """Delete all that the crawl holds."""
        crawls.clear_crawl(connection, self.crawl_key)

    def starts_new_pass(self, earlier: Crawl) -> bool:
        """Say whether to start a pass, or go on with the latest."""
        return earlier.ending is not None

    async def crawl(self) -> Ending:
        """Do a run's fetching, and say why it ended."""
        await self.write(self.enqueue, self.arguments.seeds)
        return await self.drain()

    def prioritise(self, visit: Visit) -> Sequence[float | None]:
        """Give each of ``visit.links`` a priority, or None to hold it back. The highest counts."""
        return [-1.0 - visit.entry.depth] * len(visit.links)

    def next_entries(self, room: int) -> list[FrontierEntry]:
        """Choose at most ``room`` entries to fetch next. For an order of your own, use ``take``."""
        with self.workspace.database.read() as connection:
            return self.frontier.best(connection, room)

    def is_due(self, entry: FrontierEntry, stored: StoredPage) -> bool:
        """Say whether to ask for a stored page. If not, it stands, and its links are followed."""
        return True

    async def make(self, visit: Visit) -> Visit:
        """Return the visit, filled in."""
        return await self.visitor.make(visit)

    def on_visits(self, connection: Connection, visits: Sequence[Visit]) -> None:
        """Act on a batch of visits, whatever came of them, in the transaction that stores it."""

    async def run(self) -> Mapping[str, Any]:
        self.visitor, self._thread = Visitor(self), threading.local()
        self.guard.allow(self.arguments.seeds)
        earlier = await self._acquire()
        self.crawl_key = key = earlier.key
        heartbeat = asyncio.create_task(self._keep_lease())
        try:
            await self._open(earlier)
            ending = await self.crawl()
            await self.writer.write(self._end, ending)
            summary = await self.writer.read(results.summarise, key, self.pass_number)
            if put_off := await self.writer.read(results.count_put_off, key, self.pass_number):
                self.warn(
                    f"The result is incomplete: {counted(put_off, 'URL')} got no answer, or an "
                    "error of the server's. The next run asks again."
                )
            return {"ending": ending, "pass_number": self.pass_number, **summary}
        except NoPageError:
            await self.writer.write(self._end, Ending.FAILED)
            is_moved = earlier.arguments.get("seeds") not in (None, self.arguments.seeds)
            if is_moved and await self.writer.read(self.holds_pages):
                await self.writer.write(self.restore_arguments, earlier.arguments)
            raise
        finally:
            heartbeat.cancel()
            await self.writer.write_last(crawls.release_crawl, key)

    def restore_arguments(self, connection: Connection, earlier: Mapping[str, Any]) -> None:
        """Go back to the seeds that gave pages, and their options, after new ones gave none."""
        crawls.save_arguments(connection, self.crawl_key, earlier)

    async def require_a_page(self) -> None:
        """Fail if the pass has no page, or if all the stored ones that it asked for failed."""
        summary = await self.writer.read(results.summarise, self.crawl_key, self.pass_number)
        changes, outcomes = summary["changes"], summary["outcomes"]
        is_down = PageChange.UNAVAILABLE in changes and changes.keys().isdisjoint(SEEN_CHANGES)
        if is_down or outcomes.keys().isdisjoint(LIVE_OUTCOMES):
            raise await self.no_page_error()

    async def no_page_error(self) -> NoPageError:
        problems = await self.writer.read(results.seed_problems, self.crawl_key)
        return NoPageError(
            f"No page could be fetched. {'; '.join(problems) or 'None of the URLs gave one'}. "
            "Check the address, or try again later."
        )

    async def write(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Return ``work(*arguments)``, called by the writer within ``writing``."""

        def transaction() -> Result:
            with self.writing(TRY_SECONDS):
                return work(*arguments)

        return await self.writer.call(transaction)

    @contextlib.contextmanager
    def writing(self, wait_seconds: float | None = None) -> Iterator[Connection]:
        """Open a transaction under the lease, which also saves the frontier and the checkpoint.

        Within another, as in ``on_visits``, it is that one. It blocks, and so do ``enqueue``,
        ``rescore`` and ``take``: a coroutine should call them through ``write``.
        """
        if connection := getattr(self._thread, "connection", None):
            yield connection
            return
        with contextlib.ExitStack() as undo:
            with self.workspace.database.write(wait_seconds) as connection:
                crawls.renew_lease(connection, self.crawl_key)
                self.frontier.begin(connection)
                undo.callback(self._roll_back, copy.deepcopy(self.checkpoint), self.pages_fetched)
                self._thread.connection = connection
                yield connection
                self.frontier.save(connection)
                crawls.save_pass(connection, self.crawl_key, self.pass_number, self.checkpoint)
            self._thread.connection = None
            undo.pop_all()

    def enqueue(
        self, urls: Iterable[str], depth: int = 0, priority: float = 0.0
    ) -> list[FrontierEntry]:
        """Queue those of these canonical URLs that are in scope and new to this pass.

        A mapping gives each its address as it was listed, or None where that is the same.
        """
        addresses = urls if isinstance(urls, Mapping) else self.arguments.typed_seeds
        with self.writing() as connection:
            entries = self.frontier.load(connection, urls)
            for entry in entries:
                is_respelled = entry.url in addresses and respell(entry, addresses[entry.url])
                if offer(entry, depth, priority, None, self.admission.of_listed) or is_respelled:
                    self.frontier.changed(entry)
            return entries

    def rescore(self, priorities: Mapping[str, float | None]) -> None:
        """Set the priorities of links not yet fetched, up or down. None holds one back."""
        with self.writing() as connection:
            for entry in self.frontier.load(connection, priorities):
                self._requeue(entry, priorities[entry.url])

    def take(self, urls: Iterable[str]) -> list[FrontierEntry]:
        """Return the entries of those of these links that may be fetched and have not been."""
        with self.writing() as connection:
            entries = self.frontier.load(connection, urls)
            return [entry for entry in entries if self._requeue(entry, entry.priority)]

    def stop(self) -> None:
        """Make ``drain`` store what has arrived and return."""
        self._stopping = True

    async def drain(self) -> Ending:
        """Fetch what ``next_entries`` gives until it has no more, or a limit is reached."""
        self._stopping, out = False, self.frontier.out
        visits: list[Visit] = []
        with self._window() as window:
            try:
                while not self._stopping:
                    stalled = window.stalled(self.delay)
                    size = min(self.window + sum(stalled.values()), _MOST_WINDOWS * self.window)
                    room = min(size, self.pages_left) - len(out)
                    # Looking past stalled hosts can be a long search, so it is not repeated.
                    is_news = visits or not stalled or list(stalled) != self.frontier.avoided
                    self.frontier.avoided = list(stalled)
                    if room > 0 and is_news:
                        entries = await self._in_thread(self.next_entries, room)
                        window.launch(await self._hand_out(entries))
                    if not out:
                        return Ending.EXHAUSTED if self.pages_left > 0 else Ending.MAX_PAGES
                    visits = await self._commit(await window.batch())
                return Ending.STOPPED
            except asyncio.CancelledError:
                await self._commit(window.take_arrived())
                raise

    async def visit(self, entries: Iterable[FrontierEntry]) -> list[Visit]:
        """Fetch exactly these, and store them in this order. Not while ``drain`` runs."""
        with self._window() as window:
            tasks = window.launch(await self._hand_out(entries))
            return await self._commit(await asyncio.gather(*tasks))

    @property
    def pages_left(self) -> int:
        limit = self.arguments.max_pages
        return 2**62 if limit is None else limit - self.pages_fetched

    async def robots_for(self, url: str) -> Robots:
        return (await self.visitor.hosts.host_for(url)).robots

    async def download(self, url: str, max_bytes: int) -> Response:
        """Fetch a file that is not stored, such as a sitemap, or raise ``NotFetchedError``."""
        return await self.visitor.download(url, max_bytes)

    async def _acquire(self) -> Crawl:
        # The child of a command that was killed takes a moment to notice and go.
        deadline = time.monotonic() + _ORPHAN_GRACE_SECONDS
        while True:
            try:
                return await self.writer.write(crawls.acquire_crawl, self.kind, self.arguments.name)
            except CrawlBusyError:
                if time.monotonic() > deadline:
                    raise
            await asyncio.sleep(0.25)

    async def _keep_lease(self) -> None:
        with contextlib.suppress(NextpollError):  # The next write reports it.
            while True:
                await asyncio.sleep(crawls.LEASE_SECONDS / 6)
                await self.writer.write(crawls.renew_lease, self.crawl_key)

    async def _open(self, earlier: Crawl) -> None:
        arguments, read = self.arguments, self.writer.read
        is_fresh = earlier.pass_number == 0 or await read(self.replaces, earlier)
        if is_fresh and await read(self.holds_pages):
            await self.try_seeds()
        is_new = is_fresh or await self._in_thread(self.starts_new_pass, earlier)
        await self.writer.write(self._begin, earlier, is_fresh, is_new)
        self.store = PageStore(self.crawl_key, self.pass_number, self.keeps_text)
        seeds = [*arguments.seeds, *self.checkpoint.get("moved_seeds", ())]
        self.admission = Admission(
            arguments.scope, seeds, arguments.max_depth, self.visitor.max_redirects
        )
        self.visitor.hosts.expect_answers(await read(results.some_fetched_urls, self.crawl_key))

    def _begin(self, connection: Connection, earlier: Crawl, is_fresh: bool, is_new: bool) -> None:
        key = self.crawl_key
        crawls.renew_lease(connection, key)
        if is_fresh:
            self.clear(connection)
        if is_new:
            self.pass_number = crawls.start_pass(connection, key, int(time.time()))
            self.checkpoint = {}
        else:
            self.pass_number, self.checkpoint = earlier.pass_number, earlier.checkpoint
            queue_failed_again(connection, key, self.pass_number)
        crawls.save_arguments(connection, key, self.arguments.model_dump(mode="json"))
        crawls.save_pass(connection, key, self.pass_number, self.checkpoint)
        self.frontier = Frontier(connection, key)
        self.pages_fetched = results.count_pages(connection, key)

    def _end(self, connection: Connection, ending: Ending) -> None:
        key, now = self.crawl_key, int(time.time())
        crawls.renew_lease(connection, key)
        crawls.save_pass(connection, key, self.pass_number, self.checkpoint, ending, now)

    def _roll_back(self, checkpoint: dict[str, Any], pages_fetched: int) -> None:
        self._thread.connection = None
        self.checkpoint, self.pages_fetched = checkpoint, pages_fetched
        self.frontier.roll_back()

    async def _in_thread(self, hook: Callable[..., Result], *arguments: Any) -> Result:
        return await asyncio.to_thread(self.writer.persist, lambda: hook(*arguments))

    def _requeue(self, entry: FrontierEntry, priority: float | None) -> bool:
        self.frontier.changed(entry)
        return entry.url not in self.frontier.out and self.admission.rescore(entry, priority)

    @contextlib.contextmanager
    def _window(self) -> Iterator[Window]:
        """Give up what is still out at the end. It stays queued."""
        window = Window(self._make, self.batch_size)
        try:
            yield window
        finally:
            window.cancel()
        # Not after a request to stop, when the writer may still be storing a batch.
        self.frontier.out.clear()

    async def _hand_out(self, entries: Iterable[FrontierEntry]) -> list[Visit]:
        def prepare(connection: Connection) -> list[Visit]:
            stored = self.store.stored(connection, [entry.number for entry in fresh])
            visits = [Visit(entry, stored.get(entry.number)) for entry in fresh]
            for visit in visits:
                if visit.stored and visit.was_live and not self.is_due(visit.entry, visit.stored):
                    visit.outcome = visit.stored.outcome
            return visits

        fresh = self.frontier.hand_out(entries)
        return await self.writer.read(prepare) if fresh else []

    async def _make(self, visit: Visit) -> Visit:
        return visit if visit.outcome else await self.make(visit)

    async def _commit(self, visits: Sequence[Visit]) -> list[Visit]:
        """Store the visits, or else each alone, and set aside one that can never be stored."""
        try:
            stored = await self.write(self._store, visits) if visits else []
        except UnstorableError as error:
            if len(visits) > 1:
                return [each for visit in visits for each in await self._commit([visit])]
            (visit,) = visits
            self.warn(f"The page {visit.url} is left out. {error}")
            stand_in = Visit(visit.entry, visit.stored, visit.at, reason=Reason.UNSTORABLE)
            stand_in.detail = "the warehouse cannot store it"
            stored = await self.write(self._store, [stand_in])
        pages, known = counted(self.pages_fetched, "page"), counted(self.frontier.size, "URL")
        self.progress(f"Fetched {pages}; {known} known.")
        return stored

    def _store(self, arrived: Sequence[Visit]) -> list[Visit]:
        connection = self._thread.connection
        visits = [replace(visit) for visit in arrived]  # A second try starts from the same.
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
                self._follow_redirect(connection, visit, visit.redirect_url)
            elif visit.links:
                self._follow_links(connection, visit)
        self.frontier.save(connection)
        self.on_visits(connection, visits)
        return visits

    def _follow_links(self, connection: Connection, visit: Visit) -> None:
        following = self.following and not self.store.is_in_a_mirror(connection, visit)
        priorities = self.prioritise(visit) if following else [None] * len(visit.links)
        depth = visit.entry.depth + 1
        for link, priority in zip(visit.links, priorities, strict=True):
            target, judge = self.frontier[link.url], self.admission.judge_of(link, priority)
            is_respelled = respell(target, link.address)
            if offer(target, depth, priority or 0.0, visit.entry, judge) or is_respelled:
                self.frontier.changed(target)

    def _follow_redirect(self, connection: Connection, visit: Visit, url: str) -> None:
        entry = visit.entry
        # A seed that has moved takes the scope with it.
        if entry.url in self.admission.seeds and url not in self.checkpoint.get("moved_seeds", ()):
            self.admission.add_seed(url)
            self.checkpoint.setdefault("moved_seeds", []).append(url)
        target, judge = self.frontier[url], self.admission.of_redirect(entry)
        is_respelled, redirects = respell(target, visit.redirect_address), entry.redirects + 1
        if offer(target, entry.depth, entry.priority, entry, judge, redirects) or is_respelled:
            self.frontier.changed(target)
        if self.frontier.was_redirected_from(connection, entry, target):
            entry.reason, entry.detail = Reason.TOO_MANY_REDIRECTS, "it redirects in a loop"
