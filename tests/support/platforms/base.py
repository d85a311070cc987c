"""The accounts that every double serves, and its throttling, faults and strictness."""

import json
import math
import re
import threading
import time
from collections import Counter, deque
from dataclasses import dataclass, field
from datetime import UTC, datetime
from urllib.parse import unquote

from tests.support.http import Response, Server

START = 1_700_000_000


@dataclass
class Reply:
    number: int
    text: str = "A reply"
    replies: list["Reply"] = field(default_factory=list)


@dataclass
class Entry:
    """A post. Numbers are unique on a server, and rise with time."""

    number: int
    at: int
    text: str = "A post"
    likes: int = 0
    replies: list[Reply] = field(default_factory=list)
    reposters: list[int] = field(default_factory=list)
    repost_of: "Entry | None" = None
    # Fields of the platform's own, such as its visibility.
    extra: dict = field(default_factory=dict)


@dataclass
class Account:
    """``state`` is active, gone, suspended or protected. Search looks in ``about``."""

    number: int
    name: str
    about: str = ""
    state: str = "active"
    posts: list[Entry] = field(default_factory=list)
    moved_to: "Account | None" = None
    published: int = 0  # Deleted posts too.

    def publish(self, at, text=None, **details):
        self.published = max(self.published, len(self.posts)) + 1
        number = self.number * 1_000_000 + self.published
        self.posts.append(Entry(number, at, text or f"Post {number}", **details))
        return self.posts[-1]

    @property
    def newest_first(self):
        return sorted(self.posts, key=lambda entry: -entry.number)


def account(number, posts=0, about="", state="active"):
    """An account with a post every hour."""
    made = Account(number, f"user{number}", about, state)
    for hour in range(posts):
        made.publish(START + 3600 * hour, likes=hour)
    return made


def flattened(replies, parent=None, depth=math.inf):
    """Pairs of a reply and the one that it answers, parents first."""
    for reply in replies if depth else ():
        yield reply, parent
        yield from flattened(reply.replies, reply, depth - 1)


def stamp(at, pattern="%Y-%m-%dT%H:%M:%S.000Z"):
    return datetime.fromtimestamp(at, UTC).strftime(pattern)


def answer(body, status=200, headers=None):
    return Response(
        json.dumps(body), status, {"Content-Type": "application/json", **(headers or {})}
    )


class Clock:
    """Stands still until it is moved."""

    def __init__(self, now=START + 10_000_000):
        self.now = now

    def __call__(self):
        return self.now


@dataclass
class Held:
    """The request counts when it arrives, but its response waits for ``until`` to return."""

    until: object


class BadRequestError(Exception):
    """The client broke the platform's rules."""


@dataclass
class Usage:
    allowed: int
    remaining: int
    reset_at: float


class Double:
    """``with DOUBLES[platform](accounts) as double``: a server on loopback at ``double.url``.

    ``environment`` holds the credentials that it takes. ``limits`` replaces the platform's own,
    by bucket, and ``page_cap`` makes pages shorter than asked. Each request takes one of
    ``faults``: None, "throttle", "5xx", "garbage", "drop", "hang", "empty" (an empty page with a
    cursor, where the listing has one) ``Held``, or a function to call first. Leaving the ``with``
    fails if a request was malformed or came before a reset that had been announced.
    Probes know nothing of the posts of the last ``probe_lag`` seconds.
    """

    platform = ""
    routes = ()  # The path's pattern, the method that answers, and the parameters it knows.
    default_limits = {}  # noqa: RUF012 - requests and seconds, by bucket
    everywhere = ""  # Parameters that every route knows.
    probe_lag = 0

    def __init__(self, accounts, clock=time.time, limits=None, page_cap=None):
        self.accounts = list(accounts)
        self.clock = clock
        self.limits = {**self.default_limits, **(limits or {})}
        self.page_cap = page_cap or math.inf
        self.faults = deque()
        self.violations = []
        self.exchanges = []
        self.environment = {}
        self._used, self._announced = Counter(), {}
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._empty_page = False
        self._server = Server(self._respond)
        self.url, self.requests = self._server.url, self._server.requests
        self.host = self.url.removeprefix("http://")

    def __enter__(self):
        self._server.__enter__()
        return self

    def __exit__(self, failure, *_):
        self._closing.set()
        self._server.__exit__()
        assert failure or not self.violations, self.violations

    # What a test needs to know of the platform's ids.

    def source(self, account):
        return str(account.number)

    def handle(self, account):
        return account.name

    def post_id(self, entry):
        return str(entry.number)

    def post_ids(self, account):
        return [self.post_id(entry) for entry in account.newest_first]

    # What each platform does its own way.

    def buckets(self, route, request):
        return ["requests"]

    def window_end(self, bucket, now):
        seconds = self.limits[bucket][1]
        return (now // seconds + 1) * seconds

    def unauthorised(self, route, request):
        return None

    def usage_headers(self, usage):
        return {}

    def throttled(self, route, usage):
        raise NotImplementedError

    def bad_request(self, message):
        raise NotImplementedError

    # What they share.

    def find(self, key, by=None):
        by = by or self.source
        return next((each for each in self.accounts if by(each) == key), Account(0, "", "", "gone"))

    def find_all(self, keys, most):
        """The accounts that a probe asks about, without the unknown ones."""
        if not 0 < len(keys) <= most:
            raise BadRequestError(f"a request takes from 1 to {most} ids")
        wanted = set(keys)
        return [a for a in self.accounts if self.source(a) in wanted and a.state != "gone"]

    def probed_posts(self, account):
        known_until = self.clock() - self.probe_lag if self.probe_lag else math.inf
        return [entry for entry in account.posts if entry.at < known_until]

    def find_post(self, post_id):
        entries = (entry for each in self.accounts for entry in each.posts)
        return next((entry for entry in entries if self.post_id(entry) == post_id), None)

    def matching(self, query):
        visible = (each for each in self.accounts if each.state in ("active", "protected"))
        return [each for each in visible if query.casefold() in each.about.casefold()]

    def size(self, request, name, default, most, least=1):
        size = int(request.query.get(name, default))
        if not least <= size <= most:
            raise BadRequestError(f"{name} must be from {least} to {most}")
        return size

    def page(self, items, size, cursor, key=lambda item: item.number):
        """The items after the one that the cursor names, and the next cursor if there are more."""
        keys = [f"{key(item)}" for item in items]
        after = (cursor or "top").partition("e")[0]
        if after != "top" and after not in keys:
            raise LookupError(cursor)
        start = 0 if after == "top" else keys.index(after) + 1
        if self._empty_page and start < len(items):
            return [], f"{cursor or 'top'}e"
        end = start + min(size, self.page_cap)
        return items[start:end], keys[end - 1] if end < len(items) else None

    def _respond(self, request):
        with self._lock:
            fault = self.faults.popleft() if self.faults else None
        if callable(fault):
            fault()
        with self._lock:
            response = self._answer(request, fault)
        if fault == "hang":
            self._closing.wait()
        elif isinstance(fault, Held):
            fault.until()
        return None if fault in ("hang", "drop") else response

    def _answer(self, request, fault):
        for pattern, route, parameters in self.routes:
            if match := re.fullmatch(pattern, request.path):
                known = {*parameters.split(), *self.everywhere.split()}
                return self._route(request, fault, route, match.groups(), known)
        self.violations.append(f"unknown path: {request.path}")
        return answer({}, 404)

    def _route(self, request, fault, route, arguments, known):
        if refusal := self.unauthorised(route, request):
            return refusal
        bucket, usage = self._count(route, request, exhaust=fault == "throttle")
        if fault == "5xx":
            return Response("<html>Bad gateway</html>", 502)
        if fault == "garbage":
            return Response('{"data": [{"id": "1', 200)
        self._empty_page = fault == "empty"
        try:
            if unknown := request.query.keys() - known:
                raise BadRequestError(f"unknown parameters {sorted(unknown)}")
            if usage.remaining < 0:
                response = self.throttled(route, usage)
            else:
                response = getattr(self, route)(request, *map(unquote, arguments))
        except BadRequestError as error:
            self.violations.append(f"{request.path}: {error}")
            response = self.bad_request(str(error))
        headers = self.usage_headers(usage)
        response.headers.update(headers)
        if usage.remaining < (1 if headers else 0) and fault not in ("hang", "drop"):
            self._announced[bucket] = usage.reset_at
        self.exchanges.append((route, request, response))
        return response

    def _count(self, route, request, exhaust):
        """The bucket with the least left. What is left is negative if this was one too many."""
        now, usages = self.clock(), {}
        for bucket in self.buckets(route, request):
            if now < self._announced.get(bucket, 0):
                self.violations.append(f"{request.path} came before the reset of {bucket}")
            allowed, end = self.limits[bucket][0], self.window_end(bucket, now)
            self._used[bucket, end] += 1 + allowed * (exhaust and not usages)
            usages[bucket] = Usage(allowed, allowed - self._used[bucket, end], end)
        return min(usages.items(), key=lambda item: item[1].remaining)
