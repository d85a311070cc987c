"""Scrapy's download handler for HTTP, with the guard at the socket."""

import asyncio
import errno
import socket
import ssl
import time
from typing import Any, cast

import aiohttp
from scrapy import Request
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response
from scrapy.responsetypes import responsetypes
from yarl import URL

from scrapers.fetching.errors import Failure, FetchError, too_large
from scrapers.fetching.guard import host_of
from scrapers.fetching.spider import Spider

MAX_HEADER_BYTES = 64 * 1024

_REFUSAL = "refused by the address guard"


class GuardedHandler(BaseDownloadHandler):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._spider = cast("Spider[Any]", crawler.spider)
        self._timeout = crawler.settings.getfloat("DOWNLOAD_TIMEOUT")
        self._max_bytes = crawler.settings.getint("DOWNLOAD_MAXSIZE")
        self._sessions: dict[bool, aiohttp.ClientSession] = {}

    async def download_request(self, request: Request) -> Response:
        host = host_of(request.url)
        await self._spider.wait_for_turn(host)
        timeout = request.meta.get("download_timeout", self._timeout)
        try:
            async with asyncio.timeout(timeout):
                return await self._exchange(request, host)
        except TimeoutError:
            message = f"{host} did not answer within {timeout:g} seconds"
            raise FetchError(Failure.TIMEOUT, message) from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise _explained(error, host) from None

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()

    async def _exchange(self, request: Request, host: str) -> Response:
        started = time.monotonic()
        async with self._session(self._spider.guard.trusts(host)).request(
            request.method,
            URL(request.url, encoded=True),
            data=request.body or None,
            headers=request.headers.to_tuple_list(),
            allow_redirects=False,
            middlewares=(_send_once,) if request.meta.get("dont_retry") else (),
        ) as answer:
            request.meta["download_latency"] = time.monotonic() - started
            wants_body = request.meta.get("wants_body")
            unwanted = wants_body and not wants_body(answer.headers.get("Content-Type", ""))
            max_bytes = request.meta.get("download_maxsize", self._max_bytes)
            body = b"" if unwanted else await _body(answer, max_bytes)
        headers = Headers(answer.raw_headers)
        kind = responsetypes.from_args(headers=headers, url=request.url, body=body)
        return kind(request.url, status=answer.status, headers=headers, body=body)

    def _session(self, trusted: bool) -> aiohttp.ClientSession:
        if trusted not in self._sessions:
            connector = aiohttp.TCPConnector(
                limit=0,  # Spiders bound their own requests.
                keepalive_timeout=4,  # Shorter than servers' own, and idle sockets do not pile up.
                ttl_dns_cache=300,
                socket_factory=None if trusted else self._guarded_socket,
            )
            self._sessions[trusted] = aiohttp.ClientSession(
                connector=connector,
                headers={"User-Agent": self.crawler.settings["USER_AGENT"]},
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(),
                auto_decompress=False,
                max_line_size=MAX_HEADER_BYTES,
                max_field_size=MAX_HEADER_BYTES,
            )
        return self._sessions[trusted]

    def _guarded_socket(self, candidate: aiohttp.AddrInfoType) -> socket.socket:
        # Judged here, on the very address that is dialled, a name cannot resolve to one address
        # for the check and to another for the connection.
        family, kind, protocol, _, address = candidate
        if not self._spider.guard.permits(address[0]):
            raise OSError(errno.EACCES, _REFUSAL)
        return socket.socket(family, kind, protocol)


async def _body(answer: aiohttp.ClientResponse, max_bytes: int) -> bytes:
    if answer.method != "HEAD" and (answer.content_length or 0) > max_bytes:
        raise too_large(max_bytes)
    chunks, size = [], 0
    async for chunk in answer.content.iter_any():
        chunks.append(chunk)
        size += len(chunk)
        if size > max_bytes:
            raise too_large(max_bytes)
    return b"".join(chunks)


async def _send_once(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp would repeat a request whose connection dropped, unseen by any quota."""
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise _explained(error, request.url.host or "") from None


def _explained(error: Exception, host: str) -> FetchError:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        reason = cast(ssl.SSLCertVerificationError, error.certificate_error).verify_message
        return FetchError(Failure.CERTIFICATE, f"the certificate of {host} is invalid ({reason})")
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return FetchError(Failure.DNS, f"the name {host} does not resolve")
    if isinstance(error, aiohttp.ClientConnectorError):
        if _REFUSAL in str(error.os_error):
            message = f"{host} has a private address; to fetch it, pass --allow-private {host}"
            return FetchError(Failure.PRIVATE_ADDRESS, message)
        secure = " securely" if isinstance(error, aiohttp.ClientSSLError) else ""
        return FetchError(Failure.CONNECTION, f"cannot connect{secure} to {host}:{error.port}")
    if isinstance(error, ValueError):
        return FetchError(Failure.INVALID_URL, "the address is not a valid URL")
    if isinstance(error, aiohttp.ClientConnectionError | OSError):
        return FetchError(Failure.CONNECTION, f"{host} dropped the connection")
    return FetchError(Failure.BAD_RESPONSE, f"{host} sent a broken or incomplete response")
