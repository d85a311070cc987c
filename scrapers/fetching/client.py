"""Sends requests: through the gate, with the address guard at the socket, and within limits."""

import asyncio
import errno
import socket
import ssl
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import cast

import aiohttp
import scrapy
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.httpcompression import (
    ACCEPTED_ENCODINGS,
    HttpCompressionMiddleware,
)
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from yarl import URL

from nextpoll.holds import Manners
from scrapers.fetching.cookies import ChainCookies
from scrapers.fetching.deadlines import Deadlines
from scrapers.fetching.errors import Failure, FetchError, RefusedSocketError, too_large
from scrapers.fetching.gate import Gate
from scrapers.fetching.guard import Guard, dns_host_of, server_of
from scrapers.fetching.messages import Outgoing, Reply
from scrapers.fetching.proxies import PROXY_VARIABLE, Proxies
from scrapers.fetching.redirects import redirected
from scrapers.fetching.signing import scrub, signed

MAX_HEADER_BYTES = 64 * 1024

_TO_CONNECT_SECONDS = 20
_REFUSAL = "refused by the address guard"


class Client:
    """The HTTP client of one spider. It sends no Referer and retries nothing.

    It keeps cookies only within one chain of redirects.
    """

    def __init__(
        self,
        crawler: Crawler,
        guard: Guard,
        gate: Gate,
        proxies: Proxies,
        agents: Mapping[str, str],
    ) -> None:
        self._proxies, self._agents = proxies, agents
        self._guard, self._gate = guard, gate
        self._user_agent = crawler.settings["USER_AGENT"]
        self._timeout = crawler.settings.getfloat("DOWNLOAD_TIMEOUT")
        self._max_bytes = crawler.settings.getint("DOWNLOAD_MAXSIZE")
        self._max_redirects = crawler.settings.getint("REDIRECT_MAX_TIMES")
        self._compression = HttpCompressionMiddleware.from_crawler(crawler)
        self._deadlines = Deadlines()
        self._sessions: dict[tuple[bool, bool], aiohttp.ClientSession] = {}

    async def send(self, request: Outgoing) -> Reply:
        """Return the reply, whatever its status, or raise a ``FetchError``."""
        redirects: list[tuple[str, int]] = []
        cookies = None
        while len(redirects) <= self._max_redirects:
            if request.before_hop:
                await request.before_hop(request.url)
            try:
                reply = await self._send_one(request)
            except FetchError as error:
                error.unsent &= not redirects
                raise
            if not (request.follows_redirects and (onward := redirected(request, reply))):
                reply.redirects = redirects
                return reply
            redirects.append((request.url, reply.status))
            cookies = cookies or ChainCookies()
            cookies.take_from(reply)
            request = replace(onward, headers={**onward.headers, **cookies.headers_for(onward.url)})
        message = f"it redirects more than {self._max_redirects} times"
        raise FetchError(Failure.TOO_MANY_REDIRECTS, message)

    async def open_socket(self, address: str) -> aiohttp.ClientWebSocketResponse[bool]:
        """Open a WebSocket, which the caller must close, or raise a ``FetchError``.

        It passes the guard and the proxy as a request does. Pings find a connection that has died.
        """
        url = _parsed(address.replace("ws", "http", 1))
        host, server = _names(url.raw_authority)
        proxy = await self._proxy_for(url, host)
        session = self._session(bool(proxy) or self._guard.trusts(host), keeps_alive=True)
        await self._gate.enter(server, address, Manners(patience_seconds=0))
        try:
            async with asyncio.timeout(self._timeout):
                return await session.ws_connect(
                    url, proxy=proxy, heartbeat=self._timeout, max_msg_size=self._max_bytes
                )
        except aiohttp.WSServerHandshakeError as error:
            raise RefusedSocketError(host, error.status) from None
        except TimeoutError:
            raise FetchError(Failure.TIMEOUT, f"{host} did not answer") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise _explained(error, host, proxy) from None
        finally:
            self._gate.leave(server)

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()

    async def _send_one(self, request: Outgoing) -> Reply:
        sent = signed(request) if request.secrets else request
        url = _parsed(sent.url)
        host, server = _names(url.raw_authority)
        if self._agents and (agent := self._agents.get(server) or self._agents.get(host)):
            sent = replace(sent, headers={"User-Agent": agent, **sent.headers})
        proxy = await self._proxy_for(url, host)
        seconds = request.timeout_seconds or self._timeout
        await self._gate.enter(server, request.url, request.manners)
        try:
            with self._deadlines.after(seconds):
                reply = await self._exchange(sent, url, host, proxy)
        except TimeoutError as error:
            await self._gate.note_timeout(server, request.manners)
            message = f"{host} did not answer within {seconds:g} seconds"
            unsent = isinstance(error, aiohttp.ConnectionTimeoutError)
            raise FetchError(Failure.TIMEOUT, message, unsent) from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise _explained(error, host, proxy) from None
        else:
            reply.url = request.url
            await self._gate.note_answer(
                server, request.url, reply.status, reply.headers, request.manners
            )
        finally:
            self._gate.leave(server)
        if reply.body and "content-encoding" in reply.headers:
            self._decompress(reply, request.max_bytes or self._max_bytes)
        if request.secrets:
            scrub(reply, request.secrets)
        return reply

    async def _proxy_for(self, url: URL, host: str) -> URL | None:
        proxy = self._proxies.for_request(url, host)
        if proxy and not (
            self._guard.trusts(host) or await self._proxies.may_reach(host, self._guard)
        ):
            raise _private(host)
        return proxy

    async def _exchange(self, request: Outgoing, url: URL, host: str, proxy: URL | None) -> Reply:
        # The user named the proxy, so it may have a private address.
        trusted = bool(proxy) or self._guard.trusts(host)
        # Some proxies close a connection without a word, and the next request on it would be lost.
        async with self._session(trusted, not proxy or url.scheme == "https").request(
            request.method,
            url,
            data=request.body or None,
            headers=request.headers,
            allow_redirects=False,
            proxy=proxy,
            middlewares=(_send_once,) if request.only_once else (),
        ) as answer:
            # Some proxies answer a wrong password with 401, and name themselves in its challenge.
            if proxy and (
                answer.status == 407
                or "proxy" in answer.headers.get("WWW-Authenticate", "").lower()
            ):
                raise _refused_by(proxy, 407, host)
            headers: dict[str, str] = {}
            for raw_name, raw_value in answer.raw_headers:
                name, value = raw_name.decode("latin-1").lower(), raw_value.decode(errors="replace")
                headers[name] = f"{headers[name]}, {value}" if name in headers else value
            body, kind = b"", headers.get("content-type", "")
            if answer.status != 304 and (not request.wants_body or request.wants_body(kind)):
                body = await _body(answer, request.max_bytes or self._max_bytes)
        return Reply(request.url, answer.status, headers, answer.raw_headers, body)

    def _decompress(self, reply: Reply, max_bytes: int) -> None:
        """Use Scrapy's decoders, which stop at the limit and forgive what servers get wrong."""
        encoding = {"Content-Encoding": reply.headers["content-encoding"]}
        try:
            unpacked = self._compression.process_response(
                scrapy.Request(reply.url, meta={"download_maxsize": max_bytes}),
                Response(reply.url, headers=encoding, body=reply.body),
            )
        except IgnoreRequest:
            raise too_large(max_bytes) from None
        except Exception:  # Each of the four codecs has errors of its own.
            raise FetchError(Failure.BAD_RESPONSE, "its compression is corrupt") from None
        reply.body = unpacked.body
        reply.headers = {k: v for k, v in reply.headers.items() if k != "content-encoding"}
        reply.raw_headers = [h for h in reply.raw_headers if h[0].lower() != b"content-encoding"]

    def _session(self, trusted: bool, keeps_alive: bool) -> aiohttp.ClientSession:
        if (trusted, keeps_alive) not in self._sessions:
            connector = aiohttp.TCPConnector(
                limit=0,  # Spiders bound their own requests.
                # Shorter than servers' own, and idle sockets do not pile up.
                keepalive_timeout=4 if keeps_alive else None,
                force_close=not keeps_alive,
                ttl_dns_cache=300,
                socket_factory=None if trusted else self._guarded_socket,
            )
            encodings = b", ".join(ACCEPTED_ENCODINGS).decode()
            self._sessions[trusted, keeps_alive] = aiohttp.ClientSession(
                connector=connector,
                headers={"User-Agent": self._user_agent, "Accept-Encoding": encodings},
                cookie_jar=aiohttp.DummyCookieJar(),
                # Shorter than the whole, so that a request that never left is known as such.
                timeout=aiohttp.ClientTimeout(
                    connect=max(0.9 * self._timeout, _TO_CONNECT_SECONDS)
                ),
                auto_decompress=False,
                max_line_size=MAX_HEADER_BYTES,
                max_field_size=MAX_HEADER_BYTES,
            )
        return self._sessions[trusted, keeps_alive]

    def _guarded_socket(self, candidate: aiohttp.AddrInfoType) -> socket.socket:
        # Judged here, on the very address that is dialled, a name cannot resolve to one address
        # for the check and to another for the connection.
        family, kind, protocol, _, address = candidate
        if not self._guard.permits(address[0]):
            raise OSError(errno.EACCES, _REFUSAL)
        return socket.socket(family, kind, protocol)


@lru_cache(maxsize=4096)
def _names(authority: str) -> tuple[str, str]:
    return dns_host_of(f"//{authority}"), server_of(f"//{authority}")


def _parsed(url: str) -> URL:
    try:
        parsed = URL(url, encoded=True)
        if parsed.scheme in ("http", "https") and parsed.raw_host:
            return parsed
    except ValueError:
        pass
    raise FetchError(Failure.INVALID_URL, "the address is not an HTTP URL", unsent=True)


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
    """Keep aiohttp from repeating a request whose connection dropped, unseen by any quota."""
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise _explained(error, request.url.host or "", request.proxy) from None


def _explained(error: Exception, host: str, proxy: URL | None) -> FetchError:
    if proxy and isinstance(error, aiohttp.ClientHttpProxyError):
        return _refused_by(proxy, error.status, host)
    is_at_proxy = isinstance(
        error, aiohttp.ClientProxyConnectionError | aiohttp.ClientConnectorDNSError
    )
    if proxy and is_at_proxy:
        message = f"cannot connect to the proxy {proxy.host}:{proxy.port}"
        return FetchError(Failure.CONNECTION, message, unsent=True)
    explained = _worded(error, host)
    explained.unsent = isinstance(error, aiohttp.ClientConnectorError)
    return explained


def _private(host: str) -> FetchError:
    message = f"{host} has a private address; to fetch it, pass --allow-private {host}"
    return FetchError(Failure.PRIVATE_ADDRESS, message, unsent=True)


def _refused_by(proxy: URL, status: int, host: str) -> FetchError:
    if status in (401, 407):
        why = "does not take the password" if proxy.user else "wants a password"
        why += f"; set {PROXY_VARIABLE} to USER:PASSWORD@HOST:PORT"
    else:
        why = f"answered {status} when asked for {host}"
    return FetchError(Failure.CONNECTION, f"the proxy {proxy.host}:{proxy.port} {why}", unsent=True)


def _worded(error: Exception, host: str) -> FetchError:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        reason = cast(ssl.SSLCertVerificationError, error.certificate_error).verify_message
        return FetchError(Failure.CERTIFICATE, f"the certificate of {host} is invalid ({reason})")
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return FetchError(Failure.DNS, f"the name {host} does not resolve")
    if isinstance(error, aiohttp.ClientConnectorError):
        if _REFUSAL in str(error.os_error):
            return _private(host)
        secure = " securely" if isinstance(error, aiohttp.ClientSSLError) else ""
        return FetchError(Failure.CONNECTION, f"cannot connect{secure} to {host}:{error.port}")
    if isinstance(error, ValueError):
        return FetchError(Failure.INVALID_URL, "the address is not a valid URL")
    if isinstance(error, aiohttp.ClientConnectionError | OSError):
        return FetchError(Failure.CONNECTION, f"{host} dropped the connection")
    return FetchError(Failure.BAD_RESPONSE, f"{host} sent a broken or incomplete response")
