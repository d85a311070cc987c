import gzip
import shutil
import subprocess

import pytest

from nextpoll.errors import NextpollError
from tests.support import CASES, free_port
from tests.support.crawls import by_url
from tests.support.http import Response
from tests.support.phrases import index, urlset
from tests.support.sites import html, redirect, serve_case, serve_folder, serve_pages


@pytest.mark.parametrize("case", sorted(path.name for path in (CASES / "sites").iterdir()))
def test_awkward_site_is_indexed(workspace, case):
    with serve_case(case) as (server, expected):
        result = index(workspace, server.url, discover=expected["mode"])

    requested = [request.target for request in server.requests]
    assert result["paths"] == sorted(expected["pages"])
    assert not set(expected["never"]) & set(requested)
    assert all(requested.count(path) == 1 for path in expected["pages"])
    descriptions = by_url(workspace, "pages", "description", under=server.url)
    assert expected.get("descriptions", {}).items() <= descriptions.items()


def test_each_way_of_finding_pages_is_the_fallback_for_the_one_before(workspace):
    pages = {path: html(path) for path in ("/listed", "/mapped", "/deep")}
    pages["/sitemap.xml"] = urlset("/listed")
    pages["/"] = html("Home", "/linked", body="<a href=/map>Site map</a>")
    pages["/map"] = html("Overview", "/mapped")
    pages["/linked"] = html("Linked", "/deep")
    with serve_pages(pages) as server:
        first = index(workspace, server.url)
        del pages["/sitemap.xml"]
        second = index(workspace, server.url)
        pages["/"] = html("Home", body="<a href=/linked>How to write a sitemap</a>")
        third = index(workspace, server.url)

    assert [(each["found_by"], each["paths"]) for each in (first, second, third)] == [
        ("sitemap", ["/listed"]),
        ("HTML sitemap", ["/", "/map", "/mapped"]),
        ("links", ["/", "/deep", "/linked"]),
    ]


def test_links_mode_asks_for_no_sitemap_and_leaves_out_what_it_should(workspace):
    pages = {
        "/": redirect("/en/"),
        "/en/": html("Home", "/private", "/quiet", "/feed", "/copy", "/original"),
        "/robots.txt": "User-agent: *\nDisallow: /private",
        "/quiet": html("Quiet", head="<meta name=robots content=noindex>"),
        "/feed": Response("<rss>tea</rss>", headers={"Content-Type": "application/rss+xml"}),
        **dict.fromkeys(["/copy", "/original"], html("tea")),
    }
    with serve_pages(pages) as server:
        result = index(workspace, server.url, discover="links")

    assert result["paths"] == ["/copy", "/en/", "/original"]
    assert not {"/sitemap.xml", "/private"} & {request.path for request in server.requests}


def test_sitemap_beside_a_site_in_a_folder_or_linked_from_it_is_found(workspace):
    pages = {"/docs/sitemap.xml": urlset("a"), "/docs/a": html("A"), "/b": html("B")}
    pages |= {"/": html("Home", body="<a href=/odd.xml>Sitemap</a>"), "/odd.xml": urlset("/b")}
    with serve_pages(pages) as server:
        assert index(workspace, f"{server.url}/docs/")["paths"] == ["/docs/a"]
        assert index(workspace, server.url)["paths"] == ["/", "/b"]


def test_broken_sitemaps_are_named_and_the_rest_is_indexed(workspace):
    children = ["/missing.xml", "/bomb.xml", "/cut.xml", "/good.xml", "/deep/0"]
    listed = "".join(f"<sitemap><loc>{path}</loc></sitemap>" for path in children)
    pages = {
        "/sitemap.xml": f"<sitemapindex>{listed}</sitemapindex>",
        "/bomb.xml": gzip.compress(b" " * 2**20) * 101,
        "/cut.xml": urlset("/a", "/lost")[:-20],
        "/good.xml": urlset("/b", "http://127.0.0.2:1/elsewhere", "mailto:a@b"),
        **{path: html(path) for path in ("/a", "/b")},
    }
    for depth in range(20):
        pages[f"/deep/{depth}"] = (
            f"<sitemapindex><sitemap><loc>{depth + 1}</loc></sitemap></sitemapindex>"
        )
    said = []
    with serve_pages(pages) as server:
        result = index(workspace, server.url, said=said)

    assert result["paths"] == ["/a", "/b"]
    for warning in ("answers 404", "larger than 100 MiB", "cut off", "10 deep", "on 127.0.0.2"):
        assert warning in "\n".join(said)


def test_no_pages_is_an_error_and_never_an_empty_success(workspace):
    said = []
    with pytest.raises(NextpollError, match="No page could be fetched"):
        index(workspace, f"http://127.0.0.1:{free_port()}/", said=said)
    assert "\n".join(said).count("cannot connect") == 1
    pages = {"/": html("Home")}
    with serve_pages(pages) as server:
        with pytest.raises(NextpollError, match="Found no sitemap"):
            index(workspace, server.url, discover="sitemap")
        pages["/sitemap.xml"] = urlset("/missing")
        with pytest.raises(NextpollError, match="answers 404"):
            index(workspace, server.url)


@pytest.mark.real_server
@pytest.mark.skipif(not shutil.which("hugo"), reason="needs Hugo")
def test_hugo_site_in_two_languages_is_indexed_whole(workspace, tmp_path):
    page = "<!doctype html><title>{{ .Title }}</title><h1>{{ .Title }}</h1>{{ .Content }} tea"
    files = {
        "config.toml": "enableRobotsTXT = true\n[languages]\nen.weight = 1\nde.weight = 2",
        **{f"layouts/_default/{kind}.html": page for kind in ("single", "list")},
        **{
            f"content/posts/größe-{n}.{language}.md": f"---\ntitle: {language} {n}\n"
            f"date: 2020-01-{n + 1:02}\ntags: [Tee & Kaffee, t{n % 3}]\n---\nText {n}"
            for n in range(12)
            for language in ("en", "de")
        },
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content, "utf-8")
    with serve_folder(tmp_path / "public") as server:
        subprocess.run(["hugo", "--quiet", "--baseURL", server.url], cwd=tmp_path, check=True)
        result = index(workspace, server.url)

    written = [path for path in (tmp_path / "public").rglob("*.html") if "tea" in path.read_text()]
    assert result["found_by"] == "sitemap"
    assert len(by_url(workspace, "phrases", "phrase")) == len(written) > 30
