import pytest

from scrapers.crawling import hosts
from tests.support.crawls import by_url, exported, sample
from tests.support.http import Response
from tests.support.sites import HTML, html, serve_pages

pytestmark = pytest.mark.postgres


def changes_of(workspace, pass_number, site):
    rows = exported(workspace, "page_changes")
    return {
        row["url"].removeprefix(site.url): (row["change"], row["status"])
        for row in rows
        if row["pass_number"] == pass_number
    }


def test_each_pass_says_what_is_new_changed_and_gone(workspace, monkeypatch):
    monkeypatch.setattr(hosts, "RETRY_PAUSES_SECONDS", (0,))
    stamp = "Mon, 01 Jan 2024 00:00:00 GMT"

    def dated(request):
        if request.headers.get("If-Modified-Since") == stamp:
            return Response(status=304)
        return Response(html("Dated"), headers={**HTML, "Last-Modified": stamp})

    def with_token(_):
        return Response(
            html("Token", head=f"<script>t={len(site.requests)}</script>"), headers=HTML
        )

    kept = ("/hub", "/dated", "/token", "/busy")
    pages = {
        "/": html("Home", *kept, "/deleted"),
        "/hub": html("Hub", "/deep", "/edited"),
        "/deep": html("Deep"),
        "/edited": html("Before"),
        "/dated": dated,
        "/token": with_token,
        "/busy": html("Busy", "/behind-busy"),
        "/behind-busy": html("Behind"),
        "/deleted": html("Deleted"),
    }
    with serve_pages(pages) as site:
        sample(workspace, site.url)
        first = dict.fromkeys(pages, ("new", 200))
        del pages["/deleted"]
        pages["/"] = html("Home", *kept, "/fresh", "/deep")
        pages |= {"/fresh": html("Fresh"), "/edited": html("After"), "/busy": Response(status=503)}

        result = sample(workspace, site.url)

    assert changes_of(workspace, 1, site) == first
    assert changes_of(workspace, 2, site) == {
        **dict.fromkeys(("/hub", "/deep", "/dated", "/behind-busy"), ("unchanged", 304)),
        **dict.fromkeys(("/", "/edited"), ("changed", 200)),
        "/token": ("unchanged", 200),
        "/fresh": ("new", 200),
        "/deleted": ("gone", 404),
        "/busy": ("unavailable", 503),
    }
    assert result["changes"]["unchanged"] == 5
    pages = {row["url"].removeprefix(site.url): row for row in exported(workspace, "pages")}
    assert (pages["/deep"]["depth"], pages["/deep"]["status"]) == (1, 200)
    assert (pages["/edited"]["title"], pages["/busy"]["title"]) == ("After", "Busy")
    assert f"{site.url}/deleted" not in {row["target_url"] for row in exported(workspace, "links")}


def test_a_duplicate_takes_over_when_its_original_goes(workspace):
    pages = {"/": html("Home", "/a", "/hub"), "/hub": html("Hub", "/b", "/c")}
    pages |= dict.fromkeys(("/a", "/b", "/c"), html("Same"))
    with serve_pages(pages) as site:
        sample(workspace, site.url)
        assert set(by_url(workspace, "pages", "status", under=site.url)) == {"/", "/hub", "/a"}
        del pages["/a"]

        sample(workspace, site.url)

    statuses = by_url(workspace, "pages", "status", under=site.url)
    assert statuses == {"/": 200, "/hub": 200, "/a": 404, "/b": 200}
    assert by_url(workspace, "urls", "same_as_url", under=site.url)["/c"] == f"{site.url}/b"


@pytest.mark.parametrize("strategy", ["bfs", "random-walk"])
def test_an_unchanged_site_sends_no_page_again(workspace, strategy):
    pages = {f"/{n}": html(f"Page {n}", f"/{(n + 1) % 6}", f"/{n * 2 % 6}") for n in range(6)}
    with serve_pages(pages) as site:
        for _ in range(2):
            sample(workspace, f"{site.url}/0", strategy=strategy, steps=200)

    assert changes_of(workspace, 2, site) == dict.fromkeys(pages, ("unchanged", 304))
