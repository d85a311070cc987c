import pytest

from nextpoll.webpages.robots import MAX_ROBOTS_BYTES, Robots, robots_directives

ORIGIN = "https://example.org"
CLOSED = "User-agent: *\nDisallow: /no"

FILES = {
    "byte order mark and CRLF": ("\ufeff" + CLOSED.replace("\n", "\r\n"), "/", "/no"),
    "bare CR": (CLOSED.replace("\n", "\r"), "/", "/nothing"),
    "UTF-16 from Notepad": (CLOSED.encode("utf-16"), "/", "/no"),
    "Latin-1 comment": (b"# f\xfcr alle\n" + CLOSED.encode(), "/", "/no"),
    "case, spaces, comments": ("USER-AGENT : * # all\n  disallow:/No # why", "/no", "/No"),
    "blank line in a group": ("User-agent: *\n\nDisallow: /no", "/", "/no"),
    "longest match": (f"{CLOSED}\nAllow: /no/ajax.php", "/no/ajax.php", "/no/admin"),
    "allow wins a tie": (f"{CLOSED}\nDisallow: /a\nAllow: /a", "/a", "/no"),
    "wildcards": ("User-agent: *\nDisallow: /*.php$\nDisallow: /*?s=", "/a.php5", "/x/?s=1"),
    "our group replaces *": (f"{CLOSED}\nUser-agent: NextPoll\nDisallow: /us", "/no", "/us"),
    "our name with a version": ("User-agent: nextpoll/1.0\nDisallow: /us", "/", "/us"),
    "several agents": ("User-agent: nextpoll\nUser-agent: other\nDisallow: /no", "/", "/no"),
    "groups merge": (
        f"{CLOSED}\nUser-agent: b\nDisallow: /\nUser-agent: *\nDisallow: /c",
        "/",
        "/c",
    ),
    "a part of our name": (f"User-agent: next\nDisallow: /\n\n{CLOSED}", "/", "/no"),
    "a delay ends no group": (
        "User-agent: *\nCrawl-delay: 1\n\nUser-agent: b\nDisallow: /no",
        "/",
        "/no",
    ),
    "escaped in the rule": ("User-agent: *\nDisallow: /%7eu/%62az", "/~u/bar", "/~u/baz"),
    "an address in a query": (
        "User-agent: *\nDisallow: /foo/bar?baz=https://foo.bar",
        "/foo/bar?baz=1",
        "/foo/bar?baz=https%3A%2F%2Ffoo.bar",
    ),
    "an escaped slash is none": ("User-agent: *\nDisallow: /a%2fb", "/a/b", "/a%2Fb"),
    "an escaped star": ("User-agent: *\nDisallow: /a-%2A.html", "/a-b.html", "/a-*.html"),
    "an empty query": ("User-agent: *\nDisallow: /*?$", "/a?b", "/a?"),
    "robots.txt itself": ("User-agent: *\nDisallow: /", "/robots.txt", "/"),
    "rule before any agent": (f"Disallow: /\n{CLOSED}", "/", "/no"),
    "sitemap inside a group": ("User-agent: *\nSitemap: /s.xml\nDisallow: /no", "/", "/no"),
    "not ASCII": ("User-agent: *\nDisallow: /über", "/uber", "/%C3%BCber"),
    "escapes": ("User-agent: *\nDisallow: /%7eme", "/me", "/~me"),
    "past the limit": (f"{CLOSED}\n{'#' * MAX_ROBOTS_BYTES}\nDisallow: /", "/", "/no"),
}


@pytest.mark.parametrize(("text", "allowed", "refused"), FILES.values(), ids=FILES)
def test_files_as_sites_write_them(text, allowed, refused):
    robots = Robots(ORIGIN, text.encode() if isinstance(text, str) else text)

    assert robots.allows(ORIGIN + allowed)
    assert not robots.allows(ORIGIN + refused)


@pytest.mark.parametrize("body", [b"", b"User-agent: *\nDisallow:", b"<html><h1>Home</h1>"])
def test_a_file_with_no_rules_allows_everything(body):
    assert Robots(ORIGIN, body).allows(f"{ORIGIN}/a")


@pytest.mark.parametrize(
    ("line", "seconds"),
    [("Crawl-delay: 2.5", 2.5), ("Crawl-delay: soon", 0), ("Request-rate: 1/5", 5)],
)
def test_delays(line, seconds):
    assert Robots(ORIGIN, f"User-agent: *\n{line}".encode()).delay_seconds == seconds


def test_sitemaps_may_be_relative_or_repeated():
    robots = Robots(ORIGIN, b"sitemap:/a.xml\nSitemap: https://example.org/a.xml\nSitemap: ftp://b")
    assert robots.sitemaps == [f"{ORIGIN}/a.xml"]


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("ROBOTS", "NOINDEX,FOLLOW", {"noindex"}),
        ("robots", "noindex nofollow", {"noindex", "nofollow"}),
        ("nextpoll", "none", {"noindex", "nofollow"}),
        ("googlebot", "noindex", set()),
        ("robots", "max-image-preview:none, nofollow", {"nofollow"}),
        ("header:x-robots-tag", "otherbot: noindex, nofollow", set()),
        ("header:x-robots-tag", "otherbot: noindex, nextpoll: nofollow", {"nofollow"}),
        ("header:x-robots-tag", "unavailable_after: 1 Jan 2030 15:00:00 GMT, noindex", {"noindex"}),
    ],
)
def test_directives_on_a_page(key, value, expected):
    assert robots_directives({key: [value]}) & {"noindex", "nofollow"} == expected
