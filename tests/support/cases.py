"""Serves the folders of ``tests/cases`` that describe a server in their ``expected.json``."""

import json

from nextpoll.times import iso
from tests.support import CASES
from tests.support.http import Response


def cases(kind, served=None):
    """The folders of one kind: all, or only those with or without a ``server``."""
    found = sorted((CASES / kind).iterdir())
    return [case for case in found if served in (None, "server" in expected_of(case))]


def expected_of(case):
    return json.loads((case / "expected.json").read_text("utf-8"))


def as_in(expected, posts):
    """The posts, sorted, with just the fields that a case names, and with times as it has them."""

    def written(value):
        return iso(value) if isinstance(value, int) else value

    return sorted(repr([written(post[name]) for name in expected[0]]) for post in posts)


def routed(case, request, base, poll):
    """The answer of the first route that matches, or None."""
    for route in expected_of(case).get("server", {}).get("routes", ()):
        has_cookie = route.get("cookie", "") in request.headers.get("Cookie", "")
        if (
            route["path"] in ("*", request.target)
            and route.get("poll", poll) == poll
            and has_cookie
        ):
            body = (case / route["file"]).read_bytes() if "file" in route else b""
            body = body.replace(b"{{BASE}}", base.encode())
            return Response(body, route.get("status", 200), route.get("headers", {}))
    return None
