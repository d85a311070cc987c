"""Proxies, the secrets of feeds, and the settings of single hosts."""

import base64

import pytest
from scrapy import Request
from yarl import URL

from nextpoll.errors import NextpollError
from scrapers.fetching.errors import FetchError
from scrapers.fetching.proxies import Proxies
from scrapers.fetching.secrets import header_secrets, secrets_for
from tests.support import free_port
from tests.support.http import Response, Server
from tests.support.polling import configure
from tests.support.services import tinyproxy
from tests.support.spiders import with_spider

USUAL = {"HTTP_PROXY": "plain:1", "https_proxy": "http://tls:2", "ALL_PROXY": "socks5://unused"}


def answers(workspace, *requests, **options):
    async def work(spider):
        async def one(request):
            try:
                return (await spider.fetch(request)).body.decode()
            except FetchError as error:
                return str(error)

        return [await one(request) for request in requests]

    return with_spider(workspace, work, **options)


@pytest.mark.parametrize(
    ("more", "address", "proxy"),
    [
        ({}, "http://a.example/", "plain"),
        ({}, "https://a.example/", "tls"),
        ({}, "http://127.0.0.2/", None),
        ({}, "http://localhost/", None),
        ({"NO_PROXY": "b.example, .a.example"}, "http://www.a.example/", None),
        ({"NO_PROXY": "a.example"}, "http://data.example/", "plain"),
        ({"NO_PROXY": "a.example:8080"}, "http://a.example:8080/", None),
        ({"NO_PROXY": "a.example:8080"}, "http://a.example/", "plain"),
        ({"no_proxy": "10.0.0.0/8"}, "http://10.1.2.3/", None),
        ({"NO_PROXY": "*"}, "https://a.example/", None),
        ({"NO_PROXY": "*", "NEXTPOLL_PROXY": "own:3"}, "http://127.0.0.1/", "own"),
    ],
)
def test_which_proxy_takes_a_request(more, address, proxy):
    chosen = Proxies(USUAL | more).for_request(URL(address), URL(address).host)

    assert (chosen and chosen.host) == proxy


def test_a_proxys_address_is_read_as_people_write_it_and_never_repeated():
    for password in ("p@ss/w#rd", "p%40ss%2Fw%23rd"):
        proxies = Proxies({"NEXTPOLL_PROXY": f"http://me:{password}@proxy:3128/"})
        assert proxies.for_request(URL("http://a/"), "a").password == "p@ss/w#rd"
    for text, words in (("socks5://me:hush@a:1", "only HTTP"), ("me:hush@a:b", "Write it as")):
        with pytest.raises(NextpollError, match=words) as refusal:
            Proxies({"HTTPS_PROXY": text})
        assert "hush" not in str(refusal.value)


def test_a_real_proxy_its_password_and_the_guard(workspace, tmp_path, monkeypatch):
    def through(proxy, *urls):
        monkeypatch.setenv("NEXTPOLL_PROXY", proxy)
        return answers(workspace, *urls, allow_private=["127.0.0.3"])

    def respond(request):
        if target := request.query.get("to"):
            return Response(status=302, headers={"Location": target})
        return Response(f"via {request.headers['Via']}, {request.headers['Proxy-Authorization']}")

    with (
        tinyproxy(tmp_path, "me", "hush-hush") as port,
        Server(respond, "127.0.0.3") as site,
        Server(respond) as inner,
    ):
        by_name = inner.url.replace("127.0.0.1", "localhost")
        page, *refused = through(
            f"http://me:hush-hush@127.0.0.1:{port}",
            *(site.url, f"{site.url}/?to={inner.url}", by_name),
        )
        both = site.url, site.url.replace("http", "https")
        wrong = through(f"me:wrong@127.0.0.1:{port}", *both)
        missing = through(f"127.0.0.1:{port}", *both)
        absent = through(f"127.0.0.1:{free_port()}", *both)

    assert "tinyproxy" in page and page.endswith(", None")
    assert all("has a private address" in each for each in refused) and not inner.requests
    assert all("does not take the password" in each for each in wrong), wrong
    assert all("wants a password" in each for each in missing)
    assert all("cannot connect to the proxy" in each for each in absent)


def test_secrets_go_only_to_their_origin_and_never_come_back(workspace, monkeypatch):
    for name, value in {
        "LOGIN": "ada:lövelace",
        "KEY": "key-123456",
        "TOKEN": "to/ken+123",
    }.items():
        monkeypatch.setenv(name, value)

    def echo(request):
        if request.path == "/away":
            return Response(status=302, headers={"Location": f"{other.url}/?{request.target[6:]}"})
        return Response(
            f"{request.target} {request.headers['Authorization']} {request.headers['X-Key']}"
        )

    with Server(echo) as own, Server(echo) as other:
        home = f"{own.url}/${{TOKEN}}/feed"
        meta = {"secrets": secrets_for(home, header_secrets("LOGIN", None, ["X-Key: KEY"]))}
        urls = (
            home,
            f"{own.url}/away?t=${{TOKEN}}",
            f"{other.url}/${{TOKEN}}",
            f"{own.url}/${{KEY}}",
        )
        seen = answers(workspace, *(Request(url, meta=meta) for url in urls))
        monkeypatch.delenv("KEY")
        [unset] = answers(workspace, Request(home, meta=meta))

    first, *_, last = own.requests
    assert (first.path, first.headers["X-Key"]) == ("/to/ken+123/feed", "key-123456")
    assert base64.b64decode(first.headers["Authorization"][6:]).decode() == "ada:lövelace"
    assert seen[0] == "/${TOKEN}/feed Basic REDACTED REDACTED"
    assert "123" not in last.target
    assert [r.target.count("TOKEN") for r in other.requests] == [1, 1]
    assert seen[1].endswith("None None") and seen[2].endswith("None None")
    assert unset.startswith("the variable KEY is not set")


def test_a_secret_written_in_place_of_its_name_is_refused_before_there_is_a_run(cli, workspace):
    said = cli("add", "http://127.0.0.1/feed", "--bearer", "abcdef123456", status=1).err

    assert "does not name an environment variable" in said and "abcdef" not in said
    assert not workspace.dagster_home.exists()


def test_a_host_has_its_own_user_agent_and_delay(workspace):
    async def delays(spider):
        return [spider.gate.delay_at(name) for name in ("127.0.0.2:81", "a.example", "b.example")]

    hosts = '[fetching.hosts."127.0.0.2"]\nuser_agent = "Observatory/2"\ndelay_seconds = 0.01\n'
    configure(workspace, f'{hosts}[fetching.hosts."A.example"]\ndelay_seconds = 9')
    agent = lambda request: Response(request.headers["User-Agent"])  # noqa: E731
    with Server(agent) as usual, Server(agent, "127.0.0.2") as special:
        first, second = answers(workspace, usual.url, special.url, allow_private=["127.0.0.0/8"])

    assert first.startswith("nextpoll/") and second == "Observatory/2"
    assert with_spider(workspace, delays, delay=1) == [0.01, 9, 1]
    configure(workspace, "[fetching.hosts.a.example]\ndelay_seconds = 1")
    with pytest.raises(NextpollError, match=r'like \[fetching.hosts."example.org"\]'):
        assert workspace.config
