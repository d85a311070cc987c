"""Makes an adapter's calls with nothing in between: no queue, ledger or fetch stack."""

import contextlib
from http.client import HTTPConnection
from urllib.parse import urlsplit

from nextpoll.settings import PlatformsSettings
from nextpoll.times import DAY
from scrapers.platforms.adapter import Call, Kind, Response
from scrapers.platforms.registry import APIS
from tests.support.platforms.base import START, Entry, Reply, account


def adapter_for(platform, base_url, environment=None, **settings):
    chosen = getattr(PlatformsSettings.model_validate({platform: settings}), platform)
    return APIS[platform](base_url, chosen, environment or {})


def fetch(request, now):
    url = urlsplit(request.signed_url)
    with contextlib.closing(HTTPConnection(url.netloc)) as connection:
        connection.request("GET", f"{url.path}?{url.query}", headers=request.secret_headers)
        answer = connection.getresponse()
        headers = {name.lower(): value for name, value in answer.getheaders()}
        return Response(request.url, answer.status, headers, answer.read(), now)


def walk(adapter, call, now=0):
    """The call, response and page of this call and of all that it leads to."""
    response = fetch(adapter.request(call), now)
    page = adapter.parse(call, response)
    yield call, response, page
    for onward in filter(None, (*page.details, *page.interactions, page.next)):
        yield from walk(adapter, onward, now)


def probe_of(double, seconds=DAY):
    """A probe of all the double's accounts, which were last looked at that long ago."""
    sources = " ".join(map(double.source, double.accounts))
    return Call(Kind.PROBE, sources, looked_at=int(double.clock() - seconds))


def tour(adapter, double):
    """Search, then look up, read and probe every account of the double."""
    calls = [adapter.search("birds", None)]
    for each in double.accounts:
        calls.append(Call(Kind.LOOKUP, double.handle(each)))
        calls += [Call(kind, double.source(each)) for kind in (Kind.PROFILE, Kind.TIMELINE)]
    if adapter.batching:
        calls.append(probe_of(double))
    return [step for call in calls for step in walk(adapter, call, double.clock())]


def varied_accounts():
    """One of each thing that the doubles can serve."""
    author = account(2, posts=5, about="birds")
    replies = [Reply(11, replies=[*map(Reply, range(20, 27))]), *map(Reply, range(12, 16))]
    author.publish(START + 50_000, "Long " * 80, replies=replies, reposters=[*range(30, 35)])
    author.publish(START + 60_000, repost_of=Entry(1_000_001, START))
    states = ("active", "active", "active", "gone", "suspended", "protected")
    return [author, *(account(n, 1, "birds", state) for n, state in enumerate(states, 3))]
