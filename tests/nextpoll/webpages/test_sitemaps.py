import contextlib
import gzip
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpoll.webpages import sitemaps
from nextpoll.webpages.sitemaps import Listing, NotASitemapError, SitemapError, read_sitemap

OPEN = '<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">'
URL = "http://site.test/ü?a=1&copy=2"
ONE = f"{OPEN}<url><loc>{escape(URL)}</loc></url></urlset>"


def urlset(*locations):
    return f"{OPEN}{''.join(f'<url><loc>{loc}</loc></url>' for loc in locations)}</urlset>"


def urls(body):
    return [entry.url for entry in read_sitemap(body.encode() if isinstance(body, str) else body)]


@pytest.mark.parametrize(
    "body",
    [
        ONE,
        gzip.compress(ONE.encode()),
        ONE.encode("utf-8-sig"),
        ONE.encode("utf-16"),
        f'<?xml version="1.0" encoding="ISO-8859-1"?>{ONE}'.encode("latin-1"),
        f'<?xml version="1.0" encoding="UTF-16"?>{ONE}',
        f'<?xml version="1.0" encoding="base64"?>{ONE}',
        f"<b>Warning</b>: PHP says\n<?xml version='1.0'?><!-- <html> -->{ONE}<!-- cached -->",
        urlset(URL),
        urlset(escape(escape(URL))),
        urlset(f"\n <![CDATA[ {URL} ]]>\n", ""),
        f"<s:urlset xmlns:s='x'><s:url><s:loc>{escape(URL)}</s:loc></s:url></s:urlset>",
        ONE.replace("</url>", "<image:image><image:loc>a.png</image:loc></image:image></url>"),
        f"<rss><channel><link>/</link><item><link>{escape(URL)}</link></item></channel></rss>",
        f"<feed><entry><link href='{escape(URL)}'/><link rel='edit' href='x'/></entry></feed>",
        f"\ufeff# pages\r\n\r\n  {URL} \r\n",
    ],
    ids=range(16),
)
def test_every_way_to_write_a_sitemap_gives_its_address(body):
    assert urls(body) == [URL]


def test_index_lists_sitemaps():
    body = b"<sitemapindex><sitemap><loc>/a.xml</loc></sitemap></sitemapindex>"

    assert list(read_sitemap(body)) == [Listing("/a.xml", is_sitemap=True)]


@pytest.mark.parametrize(
    ("lastmod", "seconds"),
    [
        ("2001-09-09T03:46:40+02:00", 1_000_000_000),
        ("2001-09-09 01:46:40", 1_000_000_000),
        ("2001-09-09", 1_000_080_000),
        ("0001-01-01T00:00:00+00:00", None),
        ("yesterday", None),
    ],
)
def test_hints_are_read(lastmod, seconds):
    hints = f"<lastmod>{lastmod}</lastmod><changefreq> Daily </changefreq></url>"

    [listing] = read_sitemap(ONE.replace("</url>", hints).encode())

    assert (listing.url, listing.modified_at, listing.changefreq) == (URL, seconds, "daily")


def test_nothing_is_lost_between_pieces():
    many = [f"{URL}&n={number}" for number in range(5000)]

    assert urls(urlset(*map(escape, many))) == urls("\n".join(many)) == many


@pytest.mark.parametrize("body", ["", "Not found", f"<!DOCTYPE html>\n{URL}\n<urlset>"])
def test_error_page_is_no_sitemap(body):
    with pytest.raises(NotASitemapError):
        urls(body)


def test_cut_off_sitemap_gives_its_whole_entries_and_then_says_so():
    listings = read_sitemap(urlset("/a", "/second")[:-24].encode())

    assert next(listings).url == "/a"
    with pytest.raises(SitemapError, match="cut off"):
        next(listings)


def test_sitemap_that_inflates_too_far_is_refused_before_its_first_entry():
    megabyte = gzip.compress(b" " * 2**20)
    bomb = gzip.compress(ONE.encode()) + megabyte * (sitemaps.MAX_BYTES >> 20)

    with pytest.raises(SitemapError, match="larger than 100 MiB"):
        next(read_sitemap(bomb))


@pytest.mark.parametrize("filler", ["x", "<a/>"])
def test_endless_entry_is_refused(filler, monkeypatch):
    monkeypatch.setattr(sitemaps, "_MAX_ENTRY_CHARACTERS", 100_000)

    with pytest.raises(SitemapError, match="does not end"):
        urls(urlset(filler * 300_000))


def test_entities_are_not_expanded():
    assert urls(f'<!DOCTYPE urlset [<!ENTITY e "secret">]>{urlset("/&e;")}') == ["/&e;"]


@given(st.integers(0, len(ONE)), st.binary(max_size=8), st.booleans())
def test_damage_raises_nothing_but_a_sitemap_error(at, noise, packed):
    whole = gzip.compress(ONE.encode(), mtime=0) if packed else ONE.encode()

    with contextlib.suppress(SitemapError):
        assert len(urls(whole[:at] + noise + whole[at + 1 :])) <= 1


def test_an_empty_sitemap_is_whole_and_one_in_rss_keeps_its_dates():
    item = (
        f"<item><link>{escape(URL)}</link><pubDate>Sun, 09 Sep 2001 01:46:40 GMT</pubDate></item>"
    )

    assert list(read_sitemap(b'<?xml version="1.0"?><urlset xmlns="x"/>')) == []
    assert [each.modified_at for each in read_sitemap(f"<rss>{item}</rss>".encode())] == [10**9]
