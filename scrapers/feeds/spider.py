"""Finds the feed behind each source, and adds it to the dataset."""

import asyncio
import contextlib
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from nextpoll.collection.accounts import Profile
from nextpoll.errors import NextpollError
from nextpoll.feeds.discovery import feed_candidates
from nextpoll.feeds.listings import Reading
from nextpoll.holds import Manners
from nextpoll.plurals import counted
from nextpoll.times import iso
from nextpoll.webpages.urls import address_key
from scrapers.feeds.feedless import Feedless, FeedlessSearch
from scrapers.feeds.sources import AddArguments, Source, address_of
from scrapers.fetching.credentials import redact
from scrapers.fetching.errors import Failure, FetchError
from scrapers.fetching.guard import allowance, dns_host_of
from scrapers.fetching.spider import Spider
from scrapers.platforms.adapter import Call, CallError, Kind, Response, TemporaryError
from scrapers.platforms.api import ApiAdapter
from scrapers.platforms.caller import Caller
from scrapers.platforms.ledger import Ticket, Wait
from scrapers.platforms.registry import Adapters, Handle, recognise
from scrapers.platforms.web import NotAFeedError, WebAdapter
from scrapers.platforms.webfinger import server_of_handle
from warehouse.database import Connection
from warehouse.errors import UnavailableError, UnstorableError
from warehouse.feeds.choices import Choices, apply_choices
from warehouse.feeds.profiles import watch_profile
from warehouse.feeds.sightings import take_first_look
from warehouse.feeds.web import feed_count, keys_by_url, watch_urls, watched_urls
from warehouse.hosts import allow_hosts, hosts_allowed

_HOSTS_AT_ONCE = 64
_PATIENCE_SECONDS = 5
_FEEDS_PER_WRITE = 500
_SOURCE_ERRORS = (FetchError, CallError, NextpollError)


class AddSpider(Spider[AddArguments]):
    """Adds sources. The ``problems`` in its result are about those that were named directly."""

    name = "add"
    arguments_model = AddArguments

    async def run(self) -> Mapping[str, Any]:
        self._adapters = Adapters(self.workspace)
        self._caller = Caller(self, Manners(patience_seconds=_PATIENCE_SECONDS))
        self._web = WebAdapter()
        self._found: dict[str, str | None] = {}
        self._chosen: dict[str, Choices] = {}
        self._feedless: dict[str, Feedless] = {}
        self._moves: dict[str, str] = {}
        self._hosts = set(map(allowance, self.arguments.allow_private))
        self._problems: list[str] = []
        self._counts: Counter[str] = Counter()
        dataset = self.arguments.dataset
        if self.arguments.is_trusted:
            self.guard.allow(await self.writer.read(hosts_allowed, dataset))
        self._watched = set(map(address_key, await self.writer.read(watched_urls, dataset)))
        before = await self.writer.read(feed_count, dataset)

        by_host = defaultdict(list)
        for source in self.arguments.sources:
            by_host[dns_host_of(source.text)].append(source)
        queues = iter(by_host.values())
        try:
            await asyncio.gather(*(self._work(queues) for _ in range(_HOSTS_AT_ONCE)))
        finally:
            await self._save()
        total = await self.writer.read(feed_count, dataset)
        counts = {name: self._counts[name] for name in ("accepted", "skipped")}
        return {"added": total - before, "feeds": total, **counts, "problems": self._problems}

    async def _work(self, queues: Iterator[list[Source]]) -> None:
        for source in (source for queue in queues for source in queue):
            try:
                await self._add(source)
                self._counts["accepted"] += 1
            except UnavailableError:
                raise
            except _SOURCE_ERRORS as error:
                self._counts["skipped"] += 1
                problem = redact(f"{source.text[:200]!r}: {str(error).rstrip('.')}.")
                if source.place:
                    self.warn(f"{source.place}: skipped {problem}")
                else:
                    self._problems.append(f"Cannot add {problem}")
            self.progress(f"Read {self._counts.total():,} of {len(self.arguments.sources):,}")
            if len(self._found) >= _FEEDS_PER_WRITE:
                await self._save()

    async def _add(self, source: Source) -> None:
        if not (source.is_feed or source.secrets or self.arguments.selector) and (
            handle := recognise(source.text)
        ):
            try:
                await self._add_account(handle, self._choices(source))
                return
            except _SOURCE_ERRORS:
                # Other sites have addresses like Mastodon's.
                if handle.platform != "mastodon" or not source.text.startswith("http"):
                    raise
        url, title = address_of(source.text), source.title
        hosts = await self._admit(url)
        if selector := self.arguments.selector:
            self._feedless[url] = Feedless(url, Reading.LINKS)
        is_unknown = not source.is_feed and address_key(url) not in self._watched
        if self.arguments.check and (is_unknown or selector):
            url, title = await self._checked(url, source)
        self._hosts.update(hosts)
        self._found[url] = title
        chosen = self._choices(source)
        if found := self._feedless.get(url):
            chosen = replace(chosen, reading=found.reading.value, selector=selector or "")
        self._chosen[url] = chosen.after(self._chosen.get(url))

    async def _admit(self, url: str, is_configured: bool = False) -> list[str]:
        """Let the operator's host pass, and return it to be kept. Refuse a stranger's if private.

        That is done here because an OPML file's feeds are not fetched, and the poller may have
        been allowed more hosts than the settings name.
        """
        if self.arguments.is_trusted or is_configured:
            self.guard.allow([url])
            return [allowance(url)]
        host = dns_host_of(url)
        if not (self.guard.trusts(host) or await self._proxies.may_reach(host, self.guard)):
            raise NextpollError(_private(host))
        return []

    def _choices(self, source: Source) -> Choices:
        return Choices(
            source.tags, source.title, self.arguments.full_text or None, secrets=source.secrets
        )

    async def _add_account(self, handle: Handle, chosen: Choices) -> None:
        adapter = self._adapters.api(handle.platform, handle.base_url)
        hosts = await self._admit(adapter.base_url, is_configured=not handle.base_url)
        self._hosts.update(hosts)
        try:
            profile = await self._look_up(adapter, handle.name)
        except (CallError, NextpollError):
            # The server that a domain names is not the user's word, so the guard judges it.
            is_federated = handle.base_url and "@" not in handle.name
            server = is_federated and await server_of_handle(
                self.client, handle.name, adapter.base_url
            )
            if not server or server == adapter.base_url:
                raise
            adapter = self._adapters.api(handle.platform, server)
            profile = await self._look_up(adapter, handle.name)
        account = (adapter.platform, adapter.base_url, profile)
        dataset = self.arguments.dataset

        def save(connection: Connection) -> None:
            key = watch_profile(connection, dataset, *account, int(time.time()))
            apply_choices(connection, dataset, {key: chosen})

        await self.writer.write(save)

    async def _look_up(self, adapter: ApiAdapter, name: str) -> Profile:
        ticket = await self._caller.reserve(adapter, Call(Kind.LOOKUP, name))
        if isinstance(ticket, Wait):
            until = "" if ticket.capped else f". Try again after {iso(ticket.until)}"
            raise NextpollError(f"{adapter.label} cannot be asked now: {ticket.reason}{until}")
        page = await self._caller.parse(ticket, await self._caller.send(ticket))
        if not page.profiles:
            raise NextpollError(f"{adapter.label} shows no such account. Check the handle")
        return page.profiles[0]

    async def _checked(self, url: str, source: Source) -> tuple[str, str | None]:
        """Return the address and title of the feed at the URL, or of what else will do for one."""
        search = FeedlessSearch(self._caller, source.secrets, self.warn)
        try:
            response = await self._get(url, source)
            if selector := self.arguments.selector:
                return self._without_feed(await search.as_page(url, response, selector))
            with contextlib.suppress(NotAFeedError):
                return url, await self._title(url, response)
            if sitemap := await search.as_sitemap(url, response):
                return self._without_feed(sitemap)
            discovered = await self._discovered(response, source)
            return discovered or self._without_feed(await search.on_site(url, response))
        except (FetchError, CallError) as error:
            if not _may_pass(error, source):
                hint = "Check the address, or add it unchecked with --no-check"
                if not self.arguments.is_trusted:
                    hint = "Check the address"
                    if isinstance(error, FetchError) and error.failure is Failure.PRIVATE_ADDRESS:
                        raise NextpollError(_private("a host that it leads to")) from None
                raise NextpollError(f"{error}. {hint}") from None
            self.warn(f"{url} was added unchecked: {error}.")
            return url, None

    def _without_feed(self, found: Feedless) -> tuple[str, str | None]:
        self._feedless[found.url] = found
        what = "the sitemap" if found.reading is Reading.SITEMAP else "the links of"
        listed = counted(sum(len(document.entries) for document in found.documents), "page")
        self.say(f"Watching {what} {found.url} for news beyond the {listed} there now.")
        return found.url, found.title

    async def _discovered(self, page: Response, source: Source) -> tuple[str, str | None] | None:
        refusal = None
        for url in await self.parsed(
            len(page.body), lambda: [*feed_candidates(page.url, page.body, page.headers)]
        ):
            try:
                title = await self._title(url, await self._get(url, source))
            except (FetchError, CallError) as error:
                if isinstance(error, FetchError) and error.failure is Failure.PRIVATE_ADDRESS:
                    refusal = error
            else:
                self.say(f"Found the feed {url} for {page.url}")
                return url, title
        if refusal:
            raise refusal
        return None

    async def _get(self, url: str, source: Source) -> Response:
        return await self._caller.send(self._ticket(url), source.secrets)

    def _ticket(self, url: str) -> Ticket:
        return Ticket(self._web, Call(Kind.TIMELINE, url), time.time())

    async def _title(self, url: str, response: Response) -> str | None:
        """Return the title of the feed that the response must be, and note where it has moved."""
        if response.status == 410:
            raise CallError("the server answered that it is gone for good")
        page = await self._caller.parse(self._ticket(url), response)
        if page.source:
            self._moves[url] = page.source
        return page.title

    async def _save(self) -> None:
        dataset, hosts, found = self.arguments.dataset, self._hosts, self._found
        moves, chosen = dict(self._moves), self._chosen
        feedless = {url: self._feedless.pop(url) for url in found if url in self._feedless}

        def save(connection: Connection, urls: Sequence[str | None]) -> None:
            allow_hosts(connection, dataset, hosts)
            titles = {url: found[url] for url in urls if url}
            watch_urls(connection, dataset, titles, int(time.time()), moves)
            keys = keys_by_url(connection, dataset, {moves.get(url, url) for url in titles})
            by_feed: dict[int, Choices] = {}
            for url in titles:
                if key := keys.get(moves.get(url, url)):
                    by_feed[key] = chosen[url].after(by_feed.get(key))
                    if url in feedless:
                        take_first_look(connection, key, feedless[url].documents, int(time.time()))
            apply_choices(connection, dataset, by_feed)

        def set_aside(url: str | None, error: UnstorableError) -> None:
            self._counts.update(accepted=-1, skipped=1)
            self.warn(f"Skipped {url}, which cannot be stored: {error.cause}.")

        if found or self._counts["accepted"]:
            self._hosts, self._found, self._chosen = set(), {}, {}
            urls: list[str | None] = list(found)
            await self.writer.write_each(save, urls, set_aside)


def _private(host: str) -> str:
    remedy = "Have it listed in allow_private under [fetching] in nextpoll.toml"
    return f"{host} has a private address. {remedy}"


def _may_pass(error: Exception, source: Source) -> bool:
    """Tell a server in trouble, which will be back, from what is more likely a typing error."""
    if isinstance(error, FetchError):
        return error.failure in (Failure.TIMEOUT, Failure.HELD) or (
            error.transient and source.place is not None
        )
    return isinstance(error, TemporaryError)
