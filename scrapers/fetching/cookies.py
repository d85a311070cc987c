"""Keeps cookies for one chain of redirects, so that a gate that sets one can be passed."""

from email.message import Message
from http.cookiejar import CookieJar
from types import SimpleNamespace
from typing import Any
from urllib.request import Request

from scrapers.fetching.messages import Reply


class ChainCookies:
    """Gives each cookie only to the hosts and paths that it was set for."""

    def __init__(self) -> None:
        self._jar = CookieJar()

    def take_from(self, reply: Reply) -> None:
        headers = Message()
        for name, value in reply.raw_headers:
            if name.lower() == b"set-cookie" and value.isascii():
                headers["Set-Cookie"] = value.decode()
        response: Any = SimpleNamespace(info=lambda: headers)
        self._jar.extract_cookies(response, Request(reply.url))

    def headers_for(self, url: str) -> dict[str, str]:
        request = Request(url)
        self._jar.add_cookie_header(request)
        return dict(request.header_items())
