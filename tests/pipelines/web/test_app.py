import subprocess
from types import SimpleNamespace

import pytest
import requests
from fastapi import APIRouter, Request

from nextpoll.errors import NextpollError
from pipelines.web.addresses import listen
from pipelines.web.app import MAX_BODY_BYTES
from pipelines.web.pages import MenuEntry, web_url
from pipelines.web.routes import home
from tests.support.web import serving
from warehouse.workspace import Workspace

TOKEN = "a-long-enough-token"
READ_TOKEN = "one-that-only-reads"
HTML = {"Accept": "text/html"}

notes = SimpleNamespace(
    router=APIRouter(),
    public_router=APIRouter(),
    section=MenuEntry("Notes <b>", "/notes", "What was noted."),
)


@notes.router.post("/notes")
@notes.public_router.post("/callback")
async def note(request: Request):
    return len(await request.body())


@notes.router.get("/callback")
@notes.router.get("/notes/{number}")
def read(number: int):
    raise NextpollError(f"No <note> {number}.") if number else RuntimeError("internal detail")


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    with serving(Workspace(tmp_path_factory.mktemp("home")), modules=[home, notes]) as url:
        yield url


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("home"))
    with serving(workspace, modules=[home, notes], token=TOKEN, read_token=READ_TOKEN) as url:
        yield url


def test_home_page_lists_the_sections_as_text(local):
    response = requests.get(local)

    assert '<a href="/notes">Notes &lt;b&gt;</a>' in response.text
    assert requests.get(f"{local}/static/base.css").ok


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("/notes/7", 400, "No &lt;note&gt; 7."),
        ("/notes/seven", 400, "number: Input should be a valid integer"),
        ("/missing", 404, "There is nothing at this address."),
        ("/notes/0", 500, "This is a fault in nextpoll."),
    ],
)
def test_errors_are_pages_under_the_same_policy(local, path, status, message):
    response = requests.get(local + path, headers=HTML)

    assert response.status_code == status
    assert message in response.text
    assert "internal detail" not in response.text
    assert response.headers["Content-Security-Policy"].startswith("default-src 'none'")


def test_programs_get_errors_as_json(local):
    assert requests.get(f"{local}/notes/7").json() == {"error": "No <note> 7."}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "rebound.example", "Sec-Fetch-Site": "same-origin"}, 403),
        ({"Host": "127.0.0.1.example"}, 403),
        ({"X-Forwarded-For": "192.0.2.1"}, 403),
    ],
)
def test_only_public_routes_take_posts_from_elsewhere(local, headers, status):
    assert requests.post(f"{local}/notes", headers=headers).status_code == status
    assert requests.post(f"{local}/callback", headers=headers).status_code == 200


@pytest.mark.parametrize("path", ["/", "/static/base.css", "/missing", "/callback"])
def test_token_is_demanded_for_all_that_is_not_public(guarded, path):
    assert requests.get(guarded + path).status_code == 401
    assert requests.get(guarded + path, auth=("me", TOKEN[:-1])).status_code == 401
    assert requests.get(guarded + path, headers={"Authorization": "Basic ä"}).status_code == 401


def test_token_opens_the_app_under_any_name_but_not_to_other_origins(guarded):
    bearer = {"Authorization": f"Bearer {TOKEN}", "Host": "feeds.example"}

    assert requests.get(guarded, headers=bearer).ok
    assert requests.get(guarded, auth=("anyone", TOKEN)).ok
    assert requests.post(f"{guarded}/callback").ok
    foreign = {**bearer, "Origin": "https://other.example"}
    assert requests.post(f"{guarded}/notes", headers=foreign).status_code == 403


def test_the_second_token_can_only_read(guarded):
    assert requests.get(guarded, auth=("anyone", READ_TOKEN)).ok
    refused = requests.post(f"{guarded}/notes", headers={"Authorization": f"Bearer {READ_TOKEN}"})
    assert (refused.status_code, refused.text[:24]) == (403, "This token can only read")
    assert requests.post(f"{guarded}/notes", auth=("anyone", TOKEN)).ok


def test_oversized_body_is_refused(local):
    assert requests.post(f"{local}/callback", data=bytes(MAX_BODY_BYTES + 1)).status_code == 413


@pytest.mark.parametrize(
    "url", ["javascript:alert(1)", " JavaScript:x", "data:,", "http://[", None]
)
def test_only_web_urls_become_links(url):
    assert web_url(url) == ""
    assert web_url("https://a.example/?b") == "https://a.example/?b"


def test_serve_explains_what_keeps_it_from_starting(cli, monkeypatch):
    monkeypatch.delenv("NEXTPOLL_TOKEN", raising=False)
    assert "Set NEXTPOLL_TOKEN" in cli("serve", "--host", "0.0.0.0", status=1).err
    with listen("127.0.0.1", 0) as taken:
        assert "already in use" in cli("serve", "--port", taken.getsockname()[1], status=1).err
    monkeypatch.setenv("NEXTPOLL_READ_TOKEN", READ_TOKEN)
    assert "Set NEXTPOLL_TOKEN too" in cli("serve", status=1).err
    monkeypatch.setenv("NEXTPOLL_TOKEN", "short")
    assert "16 characters" in cli("serve", status=1).err


def test_serve_listens_on_loopback_and_says_where(spawn):
    url = spawn("serve", "--port", 0, stdout=subprocess.PIPE).stdout.readline().split()[1]

    assert url.startswith("http://127.0.0.1:")
    assert "Your workspace" in requests.get(url).text
