"""Finds the feed behind each source, and adds it to the dataset."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from nextpoll.errors import NextpollError
from nextpoll.feeds.discovery import feed_candidates
from nextpoll.times import iso
from scrapers.feeds.sources import AddArguments, Source, address_of
from scrapers.fetching.credentials import redact
from scrapers.fetching.errors import Failure, FetchError
from scrapers.fetching.guard import allowance, host_of
from scrapers.fetching.spider import Spider
from scrapers.platforms.adapter import Call, CallError, Kind, Response, TemporaryError
from scrapers.platforms.ledger import Ledger, Wait
from scrapers.platforms.registry import Adapters, Handle, recognise
from scrapers.platforms.transport import send
from scrapers.platforms.web import NotAFeedError, WebAdapter
from warehouse.feeds.profiles import watch_profile
from warehouse.feeds.web import feed_count, watch_urls, watched_urls
from warehouse.hosts import allow_hosts, hosts_allowed

_HOSTS_AT_ONCE = 64
_FEEDS_PER_WRITE = 500
_SOURCE_ERRORS = (FetchError, CallError, NextpollError)


class AddSpider(Spider[AddArguments]):
    """``problems`` in its result are about the sources that were named directly."""

    name = "add"
    arguments_model = AddArguments

    async def run(self) -> Mapping[str, Any]:
        self._adapters, self._ledger = Adapters(self.workspace), Ledger(self.workspace)
        self._web = WebAdapter()
        self._found: dict[str, str | None] = {}
        self._moves: dict[str, str] = {}
        self._hosts = set(map(allowance, self.arguments.allow_private))
        self._problems: list[str] = []
        self._counts: Counter[str] = Counter()
        dataset = self.arguments.dataset
        with self.workspace.database.read() as connection:
            self.guard.allow(hosts_allowed(connection, dataset))
            self._watched = watched_urls(connection, dataset)
            before = feed_count(connection, dataset)

        by_host = defaultdict(list)
        for source in self.arguments.sources:
            by_host[host_of(source.text)].append(source)
        queues = iter(by_host.values())
        try:
            await asyncio.gather(*(self._work(queues) for _ in range(_HOSTS_AT_ONCE)))
        finally:
            self._save()
        with self.workspace.database.read() as connection:
            total = feed_count(connection, dataset)
        counts = {name: self._counts[name] for name in ("accepted", "skipped")}
        return {"added": total - before, "feeds": total, **counts, "problems": self._problems}

    async def _work(self, queues: Iterator[list[Source]]) -> None:
        for source in (source for queue in queues for source in queue):
            try:
                await self._add(source)
                self._counts["accepted"] += 1
            except _SOURCE_ERRORS as error:
                self._counts["skipped"] += 1
                problem = redact(f"{source.text[:200]!r}: {str(error).rstrip('.')}.")
                if source.place:
                    self.warn(f"{source.place}: skipped {problem}")
                else:
                    self._problems.append(f"Cannot add {problem}")
            self.progress(f"Read {self._counts.total():,} of {len(self.arguments.sources):,}")
            if len(self._found) >= _FEEDS_PER_WRITE:
                self._save()

    async def _add(self, source: Source) -> None:
        if not source.is_feed and (handle := recognise(source.text)):
            try:
                await self._add_account(handle)
                return
            except _SOURCE_ERRORS:
                # Other sites have addresses like Mastodon's.
                if handle.platform != "mastodon" or not source.text.startswith("http"):
                    raise
        url, title = address_of(source.text), source.title
        self.guard.allow([url])
        host = allowance(url)
        if self.arguments.check and not source.is_feed and url not in self._watched:
            url, title = await self._checked(url, source)
        self._hosts.add(host)
        self._found[url] = title

    async def _add_account(self, handle: Handle) -> None:
        adapter = self._adapters.api(handle.platform, handle.base_url)
        self.guard.allow([adapter.base_url])
        call = Call(Kind.LOOKUP, handle.name)
        ticket = self._ledger.reserve(adapter, call, time.time())
        if isinstance(ticket, Wait):
            until = "" if ticket.capped else f". Try again after {iso(ticket.until)}"
            raise NextpollError(f"{adapter.label} cannot be asked now: {ticket.reason}{until}")
        page = self._ledger.parse(ticket, await send(self, adapter.request(call)))
        if not page.profiles:
            raise NextpollError(f"{adapter.label} shows no such account. Check the handle")
        self._hosts.add(allowance(adapter.base_url))
        with self.workspace.database.write() as connection:
            account = (adapter.platform, adapter.base_url, page.profiles[0])
            watch_profile(connection, self.arguments.dataset, *account, int(time.time()))

    async def _checked(self, url: str, source: Source) -> tuple[str, str | None]:
        """The address and title of the feed at the URL, or of the one that its page names."""
        try:
            response = await self._get(url)
            try:
                return url, self._title(url, response)
            except NotAFeedError:
                return await self._discovered(response)
        except (FetchError, CallError) as error:
            if not _may_pass(error, source):
                hint = "Check the address, or add it unchecked with --no-check"
                raise NextpollError(f"{error}. {hint}") from None
            self.warn(f"{url} was added unchecked: {error}.")
            return url, None

    async def _discovered(self, page: Response) -> tuple[str, str | None]:
        refusal = None
        for url in feed_candidates(page.url, page.body, page.headers):
            try:
                title = self._title(url, await self._get(url))
            except (FetchError, CallError) as error:
                if isinstance(error, FetchError) and error.failure is Failure.PRIVATE_ADDRESS:
                    refusal = error
            else:
                self.say(f"Found the feed {url} for {page.url}")
                return url, title
        raise refusal or NotAFeedError("it is no feed, and no feed was found on its site")

    async def _get(self, url: str) -> Response:
        return await send(self, self._web.request(Call(Kind.TIMELINE, url)))

    def _title(self, url: str, response: Response) -> str | None:
        """Of the feed that the response must be. Notes where the feed has moved to."""
        if response.status == 410:
            raise CallError("the server answered that it is gone for good")
        page = self._web.parse(Call(Kind.TIMELINE, url), response)
        if page.source:
            self._moves[url] = page.source
        return page.title

    def _save(self) -> None:
        if self._found or self._counts["accepted"]:
            with self.workspace.database.write() as connection:
                allow_hosts(connection, self.arguments.dataset, self._hosts)
                watch_urls(
                    connection, self.arguments.dataset, self._found, int(time.time()), self._moves
                )
            self._hosts, self._found = set(), {}


def _may_pass(error: Exception, source: Source) -> bool:
    """A server in trouble will be back. One that cannot be found is more likely a typing error."""
    if isinstance(error, FetchError):
        return error.failure is Failure.TIMEOUT or (error.transient and source.place is not None)
    return isinstance(error, TemporaryError)
