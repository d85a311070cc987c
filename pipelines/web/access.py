"""Decides who may call the app, and what a browser may do with its answers."""

import base64
import hmac
import ipaddress
import os
from collections.abc import Sequence
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute, Match
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nextpoll.errors import NextpollError

TOKEN_VARIABLE = "NEXTPOLL_TOKEN"
READ_TOKEN_VARIABLE = "NEXTPOLL_READ_TOKEN"
MIN_TOKEN_LENGTH = 16

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    # Not "no-referrer", under which browsers send "Origin: null" with our own forms.
    "Referrer-Policy": "same-origin",
}
_PRIVATE_HEADERS = {
    **_HEADERS,
    "Cache-Control": "private, no-cache",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def tokens_for(host: str) -> tuple[str | None, str | None]:
    """Return the token and the one that can only read, unless they would not protect ``host``."""
    names = TOKEN_VARIABLE, READ_TOKEN_VARIABLE
    token, read_token = (os.environ.get(name, "").strip() or None for name in names)
    if token is None and not is_loopback(host):
        raise NextpollError(
            f"Other machines could reach {host!r}, so the app needs a token. Set {TOKEN_VARIABLE} "
            f"to a secret of {MIN_TOKEN_LENGTH} characters or more, or leave out --host."
        )
    for name, secret in zip(names, (token, read_token), strict=True):
        if secret is not None and len(secret) < MIN_TOKEN_LENGTH:
            raise NextpollError(
                f"{name} is short enough to guess. Use {MIN_TOKEN_LENGTH} characters or more."
            )
    if read_token is not None and token in (None, read_token):
        raise NextpollError(
            f"{READ_TOKEN_VARIABLE} would keep nobody from making changes. "
            f"Set {TOKEN_VARIABLE} too, to another secret."
        )
    return token, read_token


class AccessGuard:
    """This middleware refuses a request before its body is read or its path is known."""

    def __init__(
        self, app: ASGIApp, token: str | None, read_token: str | None, public: Sequence[BaseRoute]
    ) -> None:
        self._app = app
        self._token, self._read_token = token, read_token
        self._public = public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        public = any(route.matches(scope)[0] is Match.FULL for route in self._public)
        only_reads = _presents(Headers(scope=scope), self._read_token)
        scope.setdefault("state", {}).update(public=public, can_change=not only_reads)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in (_HEADERS if public else _PRIVATE_HEADERS).items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = None if public else self._refusal(scope["method"], Headers(scope=scope))
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, method: str, headers: Headers) -> Response | None:
        if self._token is None and not _is_local(headers):
            return PlainTextResponse(
                "This page answers only at 127.0.0.1 or localhost. To reach it by another name "
                f"or through a proxy, start 'nextpoll serve' with {TOKEN_VARIABLE} set.",
                403,
            )
        only_reads = _presents(headers, self._read_token)
        if self._token is not None and not (only_reads or _presents(headers, self._token)):
            return PlainTextResponse(
                f"Sign in with any user name and {TOKEN_VARIABLE} as the password, "
                "or send it as a bearer token.",
                401,
                {"WWW-Authenticate": 'Basic realm="nextpoll", charset="UTF-8"'},
            )
        if method not in ("GET", "HEAD") and only_reads:
            return PlainTextResponse(
                f"This token can only read. To make changes, use {TOKEN_VARIABLE}.", 403
            )
        if method not in ("GET", "HEAD") and _is_cross_origin(headers):
            return PlainTextResponse("Another site may not post here. Use nextpoll's pages.", 403)
        return None


def _is_local(headers: Headers) -> bool:
    """Tell whether ``Host`` is loopback. Another name is a site that points its DNS there."""
    try:
        host = urlsplit(f"//{headers.get('host', '')}").hostname or ""
    except ValueError:
        return False
    return is_loopback(host) and not any(name in headers for name in _PROXY_HEADERS)


def _presents(headers: Headers, token: str | None) -> bool:
    return token is not None and hmac.compare_digest(_presented_token(headers), token.encode())


def _presented_token(headers: Headers) -> bytes:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return credentials.strip().encode("latin-1")
    try:
        return base64.b64decode(credentials).partition(b":")[2]
    except ValueError:
        return b""


def _is_cross_origin(headers: Headers) -> bool:
    """Tell whether another site's page sent this. Browsers always say so, and scripts never."""
    if "sec-fetch-site" in headers:
        return headers["sec-fetch-site"] not in ("same-origin", "none")
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")
