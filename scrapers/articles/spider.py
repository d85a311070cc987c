"""Works through a dataset's queue of articles, in the time that its polls leave."""

import asyncio
import contextlib
import math
import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from scrapy import Request
from scrapy.http import Response

from nextpoll.crawling.outcomes import Reason
from nextpoll.feeds.articles import MAX_ARTICLE_BYTES, NoArticleError, article_summary, read_article
from nextpoll.holds import Manners, Refusals
from nextpoll.statuses import may_pass
from nextpoll.times import MINUTE
from nextpoll.webpages.documents import is_document
from nextpoll.webpages.urls import linked_url
from scrapers.articles.options import ArticleArguments
from scrapers.crawling.hosts import Hosts, NotFetchedError, headers_of
from scrapers.fetching.secrets import secrets_from_json
from scrapers.fetching.spider import Spider
from warehouse.database import Connection
from warehouse.errors import UnavailableError, UnstorableError
from warehouse.feeds import articles
from warehouse.feeds.articles import ArticleOutcome, Wanted
from warehouse.holders import this_process
from warehouse.hosts import hosts_allowed

_SERVERS_AT_ONCE = 32
_TICK_SECONDS = 1
_IDLE_SECONDS = 3
_GATHERING_SECONDS = 0.02
_LOOK_AGAIN_SECONDS = 10
# A poll goes first if it is due before robots.txt, a redirect and the page have had their turns.
_TURNS_FOR_A_PAGE = 3
_MARGIN_SECONDS = 2
# How long a run that is to end waits for the polls of servers that it gives way to.
_GIVING_WAY_SECONDS = MINUTE
_LEFT_ALONE_SECONDS = 10 * MINUTE
_LASTING_REASONS = (
    Reason.ROBOTS,
    Reason.PRIVATE_ADDRESS,
    Reason.TOO_LARGE,
    Reason.TOO_MANY_REDIRECTS,
)


class ArticleSpider(Spider[ArticleArguments]):
    """Fetches each waiting page, as robots.txt allows, and stores its text or why it has none."""

    name = "articles"
    arguments_model = ArticleArguments
    # One refusal holds only its address. We then stay away, lest a second hold up the polls.
    manners = Manners(patience_seconds=0, refusals=Refusals.ADDRESS_FIRST)

    async def run(self) -> Mapping[str, Any]:
        self._dataset, self._holder = self.arguments.dataset, this_process()
        longest_delay = self.workspace.config.crawling.max_crawl_delay_seconds
        self._hosts = Hosts(self, longest_delay, insists=False)
        self._counts = Counter(stored=0, left=0, waiting=0, requests=0)
        self._under_way: Counter[str] = Counter()
        self._due: dict[str, None] = {}
        self._looked_at = -math.inf
        self._outcomes: list[ArticleOutcome] = []
        self._has_outcome = asyncio.Event()
        try:
            async with asyncio.TaskGroup() as tasks:
                await self._work(tasks)
        finally:
            with contextlib.suppress(UnavailableError):
                await self._record()
            await self.writer.write_last(articles.release, self._dataset, self._holder, self._now())
        return self._counts

    async def _work(self, tasks: asyncio.TaskGroup) -> None:
        worked_at = time.monotonic()
        while True:
            await self._record()
            wanted, has_more = await self._claim()
            for post in wanted:
                self._under_way[post.server] += 1
                tasks.create_task(self._visit(post))
            if self._under_way:
                worked_at = time.monotonic()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_TICK_SECONDS):
                        await self._has_outcome.wait()
                    await asyncio.sleep(_GATHERING_SECONDS)  # So that a transaction takes several.
            elif has_more and time.monotonic() - worked_at < _GIVING_WAY_SECONDS:
                await asyncio.sleep(_TICK_SECONDS)
            elif self.arguments.wait:
                await asyncio.sleep(_IDLE_SECONDS)
            else:
                return

    async def _claim(self) -> tuple[list[Wanted], bool]:
        """Return the pages to fetch now, and whether there may be more soon."""
        dataset, now = self._dataset, self._now()
        is_fresh = not self._due or time.monotonic() - self._looked_at > _LOOK_AGAIN_SECONDS
        if is_fresh:
            await self._look_for_work()
        if held := self._due.keys() & await self.gate.held_servers(Manners()):
            await self._leave_alone(held)
        waiting = [server for server in self._due if server not in self._under_way]
        polls = await self.writer.read(articles.next_polls, dataset, waiting, now)
        turns = {server: _TURNS_FOR_A_PAGE * self.gate.delay_at(server) for server in waiting}
        free = [s for s in waiting if polls.get(s, math.inf) > now + turns[s] + _MARGIN_SECONDS]
        # With a delay, a second page would only book the server's next turn ahead of a poll.
        shares = {
            server: 1 if turns[server] else self.gate.at_once
            for server in free[: _SERVERS_AT_ONCE - len(self._under_way)]
        }
        wanted = (
            await self.writer.write(articles.claim, dataset, shares, self._holder, now)
            if shares
            else []
        )
        for server in shares:
            del self._due[server]
        self._due |= dict.fromkeys(post.server for post in wanted)  # At the back of the line.
        if not (wanted or self._due or self._under_way or is_fresh):
            return await self._claim()
        return wanted, bool(self._due)

    async def _look_for_work(self) -> None:
        """Find the servers with due pages. It reads the whole queue, so it is done seldom."""
        dataset, now = self._dataset, self._now()
        if await self.writer.read(articles.has_abandoned, dataset, now):
            await self.writer.write(articles.free_abandoned, dataset, now)
        if servers := await self.writer.read(articles.due_servers, dataset, now):
            self.guard.allow(await self.writer.read(hosts_allowed, dataset))
        self._due |= dict.fromkeys(servers)
        self._looked_at = time.monotonic()

    async def _leave_alone(self, servers: Collection[str]) -> None:
        for server in servers:
            self._due.pop(server, None)
        until = self._now() + _LEFT_ALONE_SECONDS
        await self.writer.write(articles.postpone, self._dataset, servers, until)

    async def _visit(self, post: Wanted) -> None:
        sent: list[str] = []
        outcome = ArticleOutcome(post)
        try:
            response = await self._page(post, sent)
            outcome = replace(outcome, may_pass=may_pass(response.status))
            if response.status == 429 or (outcome.may_pass and "Retry-After" in response.headers):
                await self._leave_alone([post.server])
            is_subscriber = any(s.is_for(response.url) for s in secrets_from_json(post.secrets))
            reply = (response.url, response.status, headers_of(response), response.body)
            article = await self.parsed(len(response.body), read_article, *reply, is_subscriber)
            outcome = replace(outcome, title=article.title, text=article.text)
        except NoArticleError as error:
            outcome = replace(outcome, reason=str(error))
        except NotFetchedError as error:
            outcome = replace(
                outcome, reason=str(error), may_pass=error.reason not in _LASTING_REASONS
            )
            if error.reason in (Reason.TIMEOUT, Reason.HOST_FAILING):
                await self._leave_alone([post.server])
        except UnavailableError:
            raise
        except Exception as error:  # Or one odd page would stop the run, again and again.
            outcome = replace(outcome, reason=f"nextpoll failed on it: {error!r}")
        self._outcomes.append(replace(outcome, requests=len(sent)))
        self._has_outcome.set()

    async def _page(self, post: Wanted, sent: list[str]) -> Response:
        """Follow the post's link, and ask robots.txt at each address on the way."""

        async def check(url: str) -> None:
            host = await self._hosts.host_for(linked := linked_url(url) or url)
            if host.refusal:
                raise NotFetchedError(*host.refusal)
            host.check_allowed(linked)
            sent.append(url)

        meta = {
            "before_hop": check,
            "download_maxsize": MAX_ARTICLE_BYTES,
            "wants_body": is_document,
            "secrets": secrets_from_json(post.secrets),
        }
        headers = {"Accept": "text/html, */*;q=0.5"}
        host = await self._hosts.host_for(url := linked_url(post.url) or post.url)
        return await self._hosts.send(
            host, Request(host.address_to_ask(url), headers=headers, meta=meta)
        )

    async def _record(self) -> None:
        outcomes, self._outcomes = self._outcomes, []
        self._has_outcome.clear()

        def store(connection: Connection, some: Sequence[ArticleOutcome]) -> list[ArticleOutcome]:
            return articles.record(connection, some, self._dataset, self._holder, self._now())

        for recorded in (
            await self.writer.write_each(store, outcomes, _set_aside) if outcomes else ()
        ):
            for outcome in recorded:
                self._counts.update({outcome.state.value: 1, "requests": outcome.requests})
                if outcome.reason:
                    self.warn_once(f"An article on {outcome.post.server}: {outcome.reason}.")
            self.progress(article_summary(self._counts))
        self._under_way -= Counter(outcome.post.server for outcome in outcomes)

    def _now(self) -> int:
        return int(self.clock())


def _set_aside(outcome: ArticleOutcome, error: UnstorableError) -> ArticleOutcome:
    return ArticleOutcome(
        outcome.post, outcome.requests, reason=f"it cannot be stored: {error.cause}"
    )
