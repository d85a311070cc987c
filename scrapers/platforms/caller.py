"""Makes an adapter's calls: it reserves quota, sends the request and parses the response."""

import asyncio
import re
from dataclasses import replace
from itertools import takewhile
from typing import Any
from urllib.parse import urlencode

from w3lib.url import safe_url_string

from nextpoll.holds import Manners, Refusals
from scrapers.fetching.errors import Failure, FetchError
from scrapers.fetching.messages import Outgoing, Reply
from scrapers.fetching.secrets import secrets_from_json
from scrapers.fetching.spider import Spider
from scrapers.platforms.adapter import (
    Adapter,
    Call,
    CallError,
    CredentialError,
    Page,
    Request,
    Response,
)
from scrapers.platforms.ledger import Ledger, Ticket, Wait
from warehouse.errors import UnavailableError

# Most addresses need no escaping, and finding that out this way is ten times quicker.
_PLAIN_URL = re.compile(r"https?://[a-z0-9.:-]+/[\w./?=&~-]*", re.ASCII)


class Caller:
    """Offers the three steps of a call. Those of a platform with a quota go through the ledger."""

    def __init__(self, spider: Spider[Any], manners: Manners) -> None:
        self._spider, self._ledger = spider, Ledger(spider.workspace)
        self._manners = {False: manners, True: replace(manners, refusals=Refusals.QUOTA)}
        self._reserving = asyncio.Lock()

    async def reserve(self, adapter: Adapter, call: Call) -> Ticket | Wait:
        """Return leave to send the call, or say how long its quota is used up."""
        if adapter.quota_scope(call) is None:
            return Ticket(adapter, call, self._spider.gate.clock())
        adapter.request(call)  # A missing credential must cost no quota.
        # One at a time, so that the last of a quota goes to whoever asked first.
        async with self._reserving:
            return await self._spider.writer.call(
                lambda: self._ledger.reserve(adapter, call, self._spider.gate.clock())
            )

    async def send(self, ticket: Ticket, secrets: str | None = None) -> Response:
        """Return the response, whatever its status, or raise a ``FetchError``.

        ``secrets`` are the feed's, as the warehouse keeps them.
        """
        request, has_quota = ticket.adapter.request(ticket.call), ticket.has_quota
        try:
            outgoing = Outgoing(
                _sendable(request.signed_url),
                {**request.headers, **request.secret_headers},
                manners=self._manners[has_quota],
                only_once=True,
                secrets=secrets_from_json(secrets) if secrets else (),
            )
            reply = await self._spider.client.send(outgoing)
        except FetchError as error:
            if error.unsent and has_quota:  # Or an outage would use up quotas and spending caps.
                await self._spider.writer.call(self._ledger.give_back, ticket)
            raise
        return _response(request, reply, self._spider.gate.clock())

    async def parse(self, ticket: Ticket, response: Response, secrets: str | None = None) -> Page:
        """Return the page, or raise ``CallError`` or ``CredentialError``.

        If the response names a successor, and that can be read, the page is the successor's.
        """
        try:
            page = await self._parsed(ticket, response)
        except CallError as error:
            if error.successor and (moved := await self._at(error.successor, ticket, secrets)):
                return moved
            raise
        return (page.successor and await self._at(page.successor, ticket, secrets)) or page

    async def _at(self, successor: str, old: Ticket, secrets: str | None) -> Page | None:
        ticket = replace(old, call=Call(old.call.kind, successor, wanted=old.call.wanted))
        try:
            page = await self._parsed(ticket, await self.send(ticket, secrets))
        except (CallError, FetchError):
            return None
        source = page.source or successor
        leads_back = old.call.subject in (source, page.successor)
        return None if leads_back or page.state else replace(page, source=source)

    async def _parsed(self, ticket: Ticket, response: Response) -> Page:
        try:
            if ticket.has_quota:
                return await self._spider.writer.call(self._ledger.parse, ticket, response)
            size = len(response.body)
            return await self._spider.parsed(size, ticket.adapter.parse, ticket.call, response)
        except (CallError, CredentialError, UnavailableError):
            raise
        except Exception as error:  # Or one odd response would stop the run, again and again.
            raise CallError(f"nextpoll failed on its response: {error!r}") from error


def _sendable(url: str) -> str:
    if _PLAIN_URL.fullmatch(url):
        return url
    try:
        return safe_url_string(url)
    except ValueError:
        raise FetchError(Failure.INVALID_URL, "the address is not a valid URL", True) from None


def _response(request: Request, reply: Reply, now: float) -> Response:
    """Make the adapter's view of a reply, whose URLs hold no secret."""
    if not reply.redirects:
        return Response(request.url, reply.status, reply.headers, reply.body, now)
    visited = (*(url for url, _ in reply.redirects), reply.url)
    hops = [_unsigned(url, request) for url in visited[1:]]
    permanent = len([*takewhile(lambda hop: hop[1] in (301, 308), reply.redirects)])
    # A gate that sets a cookie sends us back to where we were.
    moved_to = hops[permanent - 1] if permanent and hops[-1] != request.url else None
    return Response(hops[-1], reply.status, reply.headers, reply.body, now, moved_to)


def _unsigned(url: str, request: Request) -> str:
    for pair in request.secret_query.items():
        url = url.replace(urlencode([pair]), f"{pair[0]}=")
    return url
