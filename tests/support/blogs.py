"""Web feeds on a local server, whose posts appear as a clock passes their times."""

import time
from bisect import bisect_left
from dataclasses import dataclass, field
from email.utils import formatdate

from tests.support.http import Response, Server
from warehouse.feeds.web import watch_urls
from warehouse.hosts import allow_hosts


@dataclass
class Blog:
    """A post's id is its position in ``times``, which rise. ``answer`` replaces the feed.

    ``paging`` is None, "wordpress", or "ignored" for a WordPress whose cache drops the query.
    With ``shown_at``, each post appears at that time instead of its own.
    """

    times: list[int]
    window: int = 50
    paging: str | None = None
    head: str = ""
    headers: dict = field(default_factory=dict)
    etag: str | None = None
    pinned: int | None = None
    hidden: set = field(default_factory=set)
    answer: object = None
    shown_at: list[int] | None = None

    def document(self, numbers):
        generator = "<generator>https://wordpress.org/?v=6</generator>" if self.paging else ""
        items = "".join(
            f"<item><guid isPermaLink='false'>{number}</guid><title>Post {number}</title>"
            f"<pubDate>{formatdate(self.times[number], usegmt=True)}</pubDate></item>"
            for number in numbers
        )
        return (
            '<rss xmlns:atom="http://www.w3.org/2005/Atom"><channel><title>A blog</title>'
            f"{generator}{self.head}{items}</channel></rss>"
        )

    def respond(self, request, now):
        if self.answer is not None:
            return self.answer(request) if callable(self.answer) else self.answer
        return self.feed(request, now)

    def feed(self, request, now):
        newest_first = range(bisect_left(self.times, now) - 1, -1, -1)
        if self.shown_at:
            newest_first = [n for n, at in enumerate(self.shown_at) if at < now][::-1]
        count = len(newest_first)
        headers = {"ETag": self.etag or f'"{count}"', **self.headers}
        if request.headers["If-None-Match"] == headers["ETag"]:
            return Response(status=304, headers=headers)
        page = int(request.query.get("paged", 1)) if self.paging == "wordpress" else 1
        numbers = newest_first[(page - 1) * self.window : page * self.window]
        if page > 1 and not numbers:
            return Response(status=404)
        pinned = [] if self.pinned is None else [self.pinned]
        shown = [number for number in (*pinned, *numbers) if number not in self.hidden]
        return Response(self.document(shown), headers=headers)


class Blogs(Server):
    """Serves each blog at ``/NAME``."""

    def __init__(self, blogs, clock=time.time, host="127.0.0.1"):
        super().__init__(lambda request: blogs[request.path[1:]].respond(request, clock()), host)
        self.blogs = blogs

    def address(self, name):
        return f"{self.url}/{name}"

    def watched_in(self, workspace, names=None):
        with workspace.database.write() as connection:
            allow_hosts(connection, "default", [self.server_address[0]])
            urls = map(self.address, names or self.blogs)
            watch_urls(connection, "default", dict.fromkeys(urls), 0)
        return self

    def asked(self, name):
        return [request for request in self.requests if request.path == f"/{name}"]
