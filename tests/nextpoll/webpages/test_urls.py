import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpoll.crawling.scope import Scope, checked_scope
from nextpoll.crawling.traps import looks_endless, names_a_file
from nextpoll.errors import NextpollError
from nextpoll.webpages.urls import address_key, canonical_url, host_of, permalink_key, seed_url

BASE = "https://example.org/a/b/page.html?x=1"


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        ("c.html", "/a/b/c.html"),
        ("./", "/a/b/"),
        ("..", "/a/"),
        ("../../../../top", "/top"),
        ("%2e%2E/up", "/a/up"),
        ("/x/./y/../z", "/x/z"),
        ("x//y", "/a/b/x//y"),
        ("", "/a/b/page.html?x=1"),
        ("#part", "/a/b/page.html?x=1"),
        ("?page=2", "/a/b/page.html?page=2"),
        ("?", "/a/b/page.html"),
        ("  \n next\t.html ", "/a/b/next.html"),
        ("..\\img\\a.html", "/a/img/a.html"),
        ("https:c.html", "/a/b/c.html"),
        ("www.example.com/x", "/a/b/www.example.com/x"),
        ("./Talk:Main", "/a/b/Talk:Main"),
        ("/über uns", "/%C3%BCber%20uns"),
        ("/%c3%bcber/%7Eme/a%2fb", "/%C3%BCber/~me/a%2Fb"),
        ("/100%", "/100%"),
        ("//EXAMPLE.org.:443", "/"),
        ("https://user:secret@example.org/in", "/in"),
        ("/?b=2&a=1&b=1", "/?a=1&b=2&b=1"),
        ("/?next=/a/../b?c", "/?next=/a/../b?c"),
        ("/?id=7&utm_source=x&fbclid=y&PHPSESSID=z", "/?id=7"),
        ("/shop;jsessionid=A1B2?item=3", "/shop?item=3"),
        ("/(S(lit3py55t21z5v55vlm25s55))/order.aspx", "/order.aspx"),
        ("/?sid=0a1b2c3d4e5f60718293a4b5c6d7e8f9&t=5", "/?t=5"),
        ("/?SID=9f3c1a7e&sess=123e4567-e89b-12d3-a456-426614174000", "/"),
        ("/?session=2024-05-01", "/?session=2024-05-01"),
        ("/?s=cats&session=keynote&sid=12", "/?s=cats&session=keynote&sid=12"),
    ],
)
def test_links_as_sites_write_them(reference, expected):
    assert canonical_url(reference, BASE) == f"https://example.org{expected}"


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        ("HTTP://Example.COM:80", "http://example.com/"),
        ("http:/example.com/a", "http://example.com/a"),
        ("//example.com:8443?q", "https://example.com:8443/?q"),
        ("http://straße.de/", "http://xn--strae-oqa.de/"),
        ("http://[0:0::1]:81/", "http://[::1]:81/"),
        *((bad, None) for bad in ("mailto:a@b.c", "JavaScript:go()", "file:///etc", "http://")),
        *((bad, None) for bad in ("http://[open", "http://a:99999/", "http://a b/", "//a..b/")),
    ],
)
def test_other_hosts_and_what_is_no_web_address(reference, expected):
    assert canonical_url(reference, BASE) == expected


def test_a_query_is_sent_in_the_encoding_of_its_page():
    assert canonical_url("/ü?q=ü", BASE, "cp1252") == "https://example.org/%C3%BC?q=%FC"


PIECES = [*"/\\.?&=#%:;@[] \0aZ9ü\ud800", "..", "//", "http:", "%2e", "%41", "%25", "utm_x"]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_reference_gives_nothing_or_a_url_that_stays_as_it_is(reference):
    if url := canonical_url(reference, BASE):
        assert url.isascii() and url.isprintable() and host_of(url)
        assert canonical_url(url) == url


def test_a_seed_may_lack_its_scheme_but_not_its_host():
    assert seed_url(" example.org:8443/a ") == "https://example.org:8443/a"
    with pytest.raises(NextpollError, match=r"'ftp://example\.org' is not a web address"):
        seed_url("ftp://me:secret@example.org")


@pytest.mark.parametrize(
    ("rule", "seed", "inside", "outside"),
    [
        ("host", "a.org", "www.a.org", "blog.a.org"),
        ("host", "a.org:81", "a.org:81", "a.org:82"),
        ("domain", "news.bbc.co.uk", "bbc.co.uk:81", "itv.co.uk"),
        ("domain", "ann.github.io", "www.ann.github.io", "bob.github.io"),
        ("domain", "127.0.0.1:81", "127.0.0.1:82", "127.1.0.1"),
        (".DE", "a.org", "b.de", "de.b.org"),
        (".internal", "a.org", "wiki.internal", "a.org"),
        (".co.uk", "a.org", "b.co.uk", "tesco.uk"),
    ],
)
def test_scopes(rule, seed, inside, outside):
    scope = Scope(rule, [f"https://{seed}/"])

    assert f"http://{inside}/" in scope
    assert f"http://{outside}/" not in scope


@pytest.mark.parametrize("rule", ["de", ".", ".example.de", "everywhere"])
def test_a_scope_must_be_a_public_suffix(rule):
    with pytest.raises(NextpollError, match="not a scope"):
        checked_scope(rule)


@pytest.mark.parametrize(
    ("path", "endless", "file"),
    [
        ("/a/b/a/b/a/b/a/b", True, False),
        ("/?f=1&f=1&f=1&f=1", True, False),
        ("/" + "x" * 2000, True, False),
        ("/1/1/1/1/1", False, False),
        ("/de/docs/de/", False, False),
        ("/report.PDF?v=2", False, True),
        ("/wiki/File:Map.png", False, False),
        ("/docs/node.js", False, False),
    ],
)
def test_what_a_url_alone_gives_away(path, endless, file):
    url = f"https://example.org{path}"
    assert (bool(looks_endless(url)), names_a_file(url)) == (endless, file)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("HTTP://Example.ORG:80/feed#top", "http://example.org/feed", True),
        ("https://example.org:443?b=2&a=1", "https://example.org/?a=1&b=2&", True),
        ("https://bücher.example/%7ea/caf%c3%a9", "https://xn--bcher-kva.example/~a/café", True),
        ("http://a.example/a,b?q=x+y,z&rss", "http://a.example/a%2Cb?rss=&q=x%20y%2cz", True),
        ("http://a.example/feed?utm_source=mail", "http://a.example/feed", True),
        ("http://a.example/feed", "https://a.example/feed", False),
        ("http://a.example/Feed", "http://a.example/feed", False),
        ("http://a.example/a%2Fb", "http://a.example/a/b", False),
        ("http://a.example/?q=a%26b=c", "http://a.example/?q=a&b=c", False),
        ("http://a.example/?q=a%2Bb", "http://a.example/?q=a+b", False),
        ("http://a.example/?sessionid=1", "http://a.example/?sessionid=2", False),
        ("mastodon:a@b", "mastodon:A@b", False),
    ],
)
def test_spellings_of_one_address_share_a_key(one, other, same):
    assert (address_key(one) == address_key(other)) is same


@given(st.text("aB/?&=%2Cé +,~#.", max_size=20))
def test_an_address_has_the_key_of_the_form_in_which_a_crawl_finds_it(rest):
    url = f"http://a.example/{rest}"

    assert address_key(url) == address_key(canonical_url(url))


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("http://www.a.example/post/?gclid=1", "https://a.example/post", True),
        ("http://a.example/?sid=1&p=7", "http://a.example/?p=7&my_session_id=x", True),
        ("http://a.example/p;jsessionid=1?p=7", "http://a.example/p?p=7", True),
        ("http://a.example/log#1", "http://a.example/log#2", False),
        ("urn:a", "urn:b", False),
    ],
)
def test_a_posts_link_keeps_its_key_from_fetch_to_fetch(one, other, same):
    assert (permalink_key(one) == permalink_key(other)) is same
