"""Decides who may call the app, and what a browser may do with its answers."""

import base64
import hmac
import ipaddress
from collections.abc import Sequence
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute, Match
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nextpoll.errors import NextpollError

TOKEN_VARIABLE = "NEXTPOLL_TOKEN"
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


def check_token(host: str, token: str | None) -> None:
    """Refuse to listen on ``host`` with a token that would not protect it."""
    if token is None and not is_loopback(host):
        raise NextpollError(
            f"Other machines could reach {host!r}, so the app needs a token. Set {TOKEN_VARIABLE} "
            f"to a secret of {MIN_TOKEN_LENGTH} characters or more, or leave out --host."
        )
    if token is not None and len(token) < MIN_TOKEN_LENGTH:
        raise NextpollError(
            f"{TOKEN_VARIABLE} is short enough to guess. Use {MIN_TOKEN_LENGTH} characters or more."
        )


class AccessGuard:
    """This middleware refuses a request before its body is read or its path is known."""

    def __init__(self, app: ASGIApp, token: str | None, public: Sequence[BaseRoute]) -> None:
        self._app = app
        self._token = token
        self._public = public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        public = any(route.matches(scope)[0] is Match.FULL for route in self._public)
        scope.setdefault("state", {})["public"] = public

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
        if self._token is not None and not hmac.compare_digest(
            _presented_token(headers), self._token.encode()
        ):
            return PlainTextResponse(
                f"Sign in with any user name and {TOKEN_VARIABLE} as the password, "
                "or send it as a bearer token.",
                401,
                {"WWW-Authenticate": 'Basic realm="nextpoll", charset="UTF-8"'},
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
