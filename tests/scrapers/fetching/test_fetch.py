import asyncio
import gzip
import threading
import time

import pytest
from scrapy import Request

from nextpoll.errors import NextpollError
from scrapers.fetching.credentials import redact
from scrapers.fetching.errors import Failure, FetchError
from scrapers.fetching.guard import Guard, allowance
from scrapers.fetching.headers import cache_lifetime, retry_after
from tests.support import free_port
from tests.support.http import Response, Server
from tests.support.spiders import with_spider
from warehouse.servers import take_turns


def outcomes(workspace, requests, **options):
    async def one(spider, request):
        try:
            return (await spider.fetch(request)).body
        except FetchError as error:
            return error.failure

    async def work(spider):
        return await asyncio.gather(*(one(spider, request) for request in requests))

    return with_spider(workspace, work, **options)


def redirecting(request):
    target = request.query.get("to")
    return Response(status=302, headers={"Location": target}) if target else Response("ok")


def test_private_addresses_pass_only_when_named_or_allowed(workspace):
    with Server(redirecting) as named, Server(redirecting, "127.0.0.2") as other:
        port = other.server_port
        requests = [named.url, other.url, f"{named.url}/?to={other.url}/"]
        disguised = [f"http://[::ffff:127.0.0.2]:{port}/", f"http://0x7f.0.0.2:{port}/"]
        refused = outcomes(workspace, requests + disguised)
        assert refused == [b"ok"] + [Failure.PRIVATE_ADDRESS] * 4
        assert other.requests == []

        assert outcomes(workspace, requests, allow_private=["127.0.0.0/30"]) == [b"ok"] * 3


def test_a_name_is_judged_by_the_address_it_resolves_to(workspace):
    with Server(redirecting) as server:
        url = f"http://localhost:{server.server_port}/"
        assert outcomes(workspace, [url], allow_private=[]) == [Failure.PRIVATE_ADDRESS]
        assert server.requests == []
        assert outcomes(workspace, [url], allow_private=["LOCALHOST"]) == [b"ok"]


def test_allowances_are_read_as_people_write_them():
    written = ["Wiki.Example:8080", "http://127.0.0.1:9/feed", "127.1.2.3/8", "[::1]:80", "::1"]
    assert [*map(allowance, written)] == ["wiki.example", "127.0.0.1", "127.0.0.0/8", "::1", "::1"]
    for wrong in ("127.0.0.0/33", "*", "", "two words"):
        with pytest.raises(NextpollError, match="neither a host nor a network"):
            Guard([wrong])


def test_each_limit_has_its_own_failure(workspace):
    (workspace.home / "nextpoll.toml").write_text("[fetching]\nmax_megabytes = 1")
    done = threading.Event()
    zipped = {"Content-Encoding": "gzip"}
    answers = {
        "/zipped": Response(gzip.compress(b"ok"), headers=zipped),
        "/large": Response(b"x" * 2**21),
        "/bomb": Response(gzip.compress(b"x" * 2**24), headers=zipped),
        "/corrupt": Response(b"not gzip", headers=zipped),
        "/loop": Response(status=301, headers={"Location": "/loop"}),
        "/astray": Response(status=301, headers={"Location": "http://[oops/"}),
        "/drop": None,
    }

    def respond(request):
        if request.path == "/hang":
            done.wait()
        return answers.get(request.path)

    with Server(respond) as server:
        hang = Request(f"{server.url}/hang", meta={"download_timeout": 0.2})
        requests = [Request(server.url + path, meta={"dont_retry": True}) for path in answers]
        others = [hang, f"http://127.0.0.1:{free_port()}/", f"file://{__file__}", "nonsense"]
        found = outcomes(workspace, requests + others)
        done.set()

    assert found == [
        b"ok",
        Failure.TOO_LARGE,
        Failure.TOO_LARGE,
        Failure.BAD_RESPONSE,
        Failure.TOO_MANY_REDIRECTS,
        Failure.INVALID_URL,
        Failure.CONNECTION,
        Failure.TIMEOUT,
        Failure.CONNECTION,
        Failure.INVALID_URL,
        Failure.INVALID_URL,
    ]
    assert [request.path for request in server.requests].count("/drop") == 1
    assert server.requests[0].headers["User-Agent"].startswith("nextpoll/")


def test_an_unknown_certificate_is_refused(workspace, tmp_path):
    with Server(redirecting).with_tls(tmp_path / "server.pem") as server:
        assert outcomes(workspace, [server.url]) == [Failure.CERTIFICATE]


def test_credentials_stay_behind_on_a_redirect_to_another_origin(workspace):
    def echo_query(request):
        return Response(status=307, headers={"Location": other.url + request.target})

    with Server(redirecting) as other, Server(echo_query) as first:
        headers = {"Authorization": "Bearer s3cret", "X-Api-Key": "s3cret", "Accept": "text/xml"}
        outcomes(workspace, [Request(f"{first.url}/?key=s3cret&page=2", headers=headers)])

    [arrived] = other.requests
    assert arrived.query == {"page": "2"}
    assert "s3cret" not in str(arrived.headers)
    assert arrived.headers["Accept"] == "text/xml"


def test_redaction_finds_secrets_by_value_and_by_place(monkeypatch):
    monkeypatch.setenv("NEXTPOLL_X_TOKEN", "a/b+cdef")
    text = "a/b+cdef a%2Fb%2Bcdef http://me:pw@host/?page=1&access_token=abc&x=1"
    hidden = "REDACTED REDACTED http://REDACTED@host/?page=1&access_token=REDACTED&x=1"
    assert redact(text) == hidden


@pytest.mark.postgres
def test_turns_at_a_host_are_a_delay_apart(workspace):
    with workspace.database.write() as connection:
        asked = [("a", 100), ("a", 100), ("b", 100), ("a", 101), ("a", 200)]
        turns = [take_turns(connection, {host: 2}, now)[host] for host, now in asked]
    assert turns == [100, 102, 100, 104, 200]


def test_a_spider_waits_for_the_turns_that_another_worker_booked(workspace):
    arrivals = []
    with Server(lambda _: arrivals.append(time.time()) or Response()) as server:
        with workspace.database.write() as connection:
            name = server.url.removeprefix("http://")
            booked = take_turns(connection, {name: 0.1}, time.time() + 0.7)[name]
        outcomes(workspace, [server.url] * 3, delay=0.1)
    assert all(arrived >= booked + 0.09 * (n + 1) for n, arrived in enumerate(sorted(arrivals)))


def test_times_in_headers_go_by_the_servers_own_clock():
    date, later = "Mon, 01 Jan 2024 10:00:00 GMT", "Mon, 01 Jan 2024 10:05:00 GMT"
    assert retry_after({"retry-after": later, "date": date}, now=1000) == 1300
    assert retry_after({"retry-after": "120"}, now=1000) == 1120
    assert retry_after({"retry-after": "soon"}, now=1000) is None
    assert cache_lifetime({"expires": later, "date": date}, now=1000) == 300
    assert cache_lifetime({"expires": later, "date": date, "age": "280"}, now=1000) == 20
    assert cache_lifetime({"cache-control": "no-cache, max-age=60"}, now=1000) == 0
    assert cache_lifetime({"cache-control": "s-maxage=60", "expires": "0"}, now=1000) == 0
