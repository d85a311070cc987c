import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpoll.webpages.documents import (
    FEATURES,
    Link,
    TooDeeplyNestedError,
    is_document,
    read_document,
)

URL = "https://example.org/blog/post"
HOME = "https://example.org"


def read(html, **headers):
    return read_document(URL, html.encode(), {k.replace("_", "-"): v for k, v in headers.items()})


def test_all_kinds_of_metadata_are_kept_as_spelled():
    document = read(
        """<html lang=de-DE><title> A
        title </title><META NAME=Robots CONTENT=index><meta name=DC.Creator content=Ann>
        <meta property=og:description content=Short><meta property=article:tag content=a>
        <meta property=article:tag content=b><meta http-equiv=Content-Language content=de>
        <link rel=canonical href=/post?utm_source=x><link rel=stylesheet href=a.css>
        <script type=application/ld+json>//<![CDATA[
        {"@graph": [{"@type": ["Article", "https://schema.org/Report"], "name": "two
        lines", "author": {"@type": "Person"}}]} //]]></script>
        <script type=application/ld+json>{broken</script>
        <h1>Three short words</h1><img src=a.png><svg><title>Icon</title></svg>
        <a href=/in></a><a href=//other.org></a>""",
        server="nginx",
        set_cookie="secret=1",
    )

    assert (document.title, document.description) == ("A title", "Short")
    assert document.metadata == {
        "html:lang": ["de-DE"],
        "html:encoding": ["utf-8"],
        "Robots": ["index"],
        "DC.Creator": ["Ann"],
        "og:description": ["Short"],
        "article:tag": ["a", "b"],
        "http-equiv:Content-Language": ["de"],
        "link:canonical": [f"{HOME}/post"],
        "jsonld:type": ["Article", "Report"],
        "header:server": ["nginx"],
    }
    counts = dict(zip(FEATURES[1:], (3, 2, 1, 1, 1, 2, 1, 0, 6), strict=True))
    assert document.features.items() >= counts.items()


def test_links_follow_the_base_and_keep_their_anchor_texts():
    document = read(
        """<a href=early>Early</a><base href="../docs/"><base href=/ignored/>
        <a href="a?x=1&amp;y=2#top">First <b>name</b></a><A HREF='a?y=2&x=1' rel=nofollow>More</A>
        <a href=#top>Up</a><a href=/blog/post>Self</a><a href>Empty</a><a name=x>None</a>
        <a href=logo><img alt=Logo></a><a href=ad rel="sponsored NoFollow">Ad</a>
        <map><area href=area alt=North></map><iframe src=frame></iframe><link rel=next href=2>
        <meta http-equiv=refresh content="0; URL='moved'"><!-- <a href=comment> -->
        <script>"<a href=script>"</script>"""
    )

    assert document.links == [
        Link(f"{HOME}/docs/early", "Early"),
        Link(f"{HOME}/docs/a?x=1&y=2", "First name More"),
        Link(f"{HOME}/docs/logo", "Logo"),
        Link(f"{HOME}/docs/ad", "Ad", nofollow=True),
        Link(f"{HOME}/docs/area", "North"),
        *(Link(f"{HOME}/docs/{path}") for path in ("frame", "2", "moved")),
    ]


def test_advertised_feeds_are_found_and_api_links_are_not():
    document = read(
        """<link rel=alternate type=application/rss+xml title=News href=/feed>
        <link rel="Alternate home" type="application/atom+xml; charset=utf-8" href=atom.xml>
        <link rel=alternate type=application/json href=/wp-json/posts/1>
        <link rel=alternate hreflang=de href=/de/>"""
    )

    assert document.feeds == [(f"{HOME}/feed", "News"), (f"{HOME}/blog/atom.xml", None)]


@pytest.mark.parametrize(
    "xml",
    [
        '<?xml version="1.0"?><html><head><title/><script src="a"/></head><a href="/a?b&amp;c"/>',
        f"<urlset><url><loc> {HOME}/a?b&amp;c </loc></url></urlset>",
        f"<rss><item><link><![CDATA[{HOME}/a?b&c]]></link></item></rss>",
    ],
)
def test_xml_documents_have_links_too(xml):
    assert read(xml, content_type="application/xml").links == [Link(f"{HOME}/a?b&c")]


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ("<title>Größe</title>".encode("latin-1"), "text/html; charset=ISO-8859-1"),
        ("<meta charset=latin1><title>Größe</title>".encode(), 'text/html;charset="utf-8"'),
        ("<title>Größe</title>".encode("utf-16"), "text/html; charset=utf-8"),
        ("<title>Größe</title>".encode(), "text/html; charset=nonsense"),
        ("<title>Größe</title>".encode("cp1252"), "text/html"),
        (f"<!--{'x' * 5000}--><meta charset=utf-8><title>Größe</title>".encode(), ""),
    ],
)
def test_encodings(body, content_type):
    assert read_document(URL, body, {"content-type": content_type}).title == "Größe"


def test_content_is_the_same_whatever_the_session_and_differs_with_a_link():
    page = "<script>now={}</script><p>Text <a href='{}'>next</a>"
    first, second, other = (
        read(page.format(*parts)).content_hash
        for parts in ((1, "a?PHPSESSID=x"), (2, "a?PHPSESSID=y"), (1, "b"))
    )
    assert first == second != other


def test_content_is_the_same_at_any_address_though_it_links_to_one_of_them():
    body = b"<p>Text <a href='/'>Home</a>"
    home, copy = (read_document(f"{HOME}{path}", body) for path in ("/", "/index.html"))

    assert home.content_hash == copy.content_hash
    assert (home.links, copy.links) == ([], [Link(f"{HOME}/", "Home")])


@pytest.mark.parametrize(
    ("unit", "times"), [("<div>", 50_000), ("<font size={}><p>x", 3_000)], ids=["deep", "reopened"]
)
def test_markup_that_would_stall_the_parser_is_refused_unless_it_is_closed(unit, times):
    with pytest.raises(TooDeeplyNestedError):
        read("".join(unit.format(n) for n in range(times)))
    assert read("".join(unit.format(n) + "</font></div>" for n in range(times))).links == []


def test_only_html_and_xml_are_documents():
    assert all(is_document(kind) for kind in ("TEXT/HTML;x", "text/xml", "application/xhtml+xml"))
    assert not any(is_document(kind) for kind in ("image/svg+xml", "text/plain"))
    assert is_document("", b"\n<p>") and not is_document("", b"%PDF")


PIECES = [
    *(b"<a href=", b"<base href=", b"<meta name=", b" content=", b"<title>", b"<frameset>"),
    *(b"<script type=application/ld+json>", b"[CDATA[", b'{"@type":', b'"\\u0000"', b"}"),
    *(b">", b'"', b"\0", b"&#0;", b"&#xD800;", b"\xff", b"//[", b"x"),
]


@given(st.lists(st.sampled_from(PIECES), max_size=20).map(b"".join))
def test_any_bytes_give_a_document_that_can_be_stored(body):
    document = read_document(URL, body)

    values = [value for values in document.metadata.values() for value in values]
    texts = [
        document.text,
        document.title or "",
        *values,
        *(link.anchor for link in document.links),
    ]
    assert b"\0" not in "".join(texts).encode()
