import contextlib
import json
from datetime import UTC, datetime, timedelta, timezone
from email.utils import format_datetime
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpoll.feeds.dates import parse_date
from nextpoll.feeds.markup import UnreadableError, WrongKindError
from nextpoll.feeds.opml import OpmlFeed, read_opml, write_opml
from nextpoll.feeds.parsing import parse_feed
from nextpoll.times import iso

URL = "https://example.org/blog/feed"


def rss(*items, head="", prolog=""):
    body = "".join(f"<item>{item}</item>" for item in items)
    return f"{prolog}<rss><channel><title>T</title>{head}{body}</channel></rss>"


def entries(text, encoding="utf-8", content_type=""):
    return parse_feed(text.encode(encoding), URL, content_type).entries


def test_the_three_formats_give_the_same_post():
    documents = [
        rss(
            "<guid>7</guid><title>A &amp;amp; B</title><link>../p/7</link>"
            "<dc:creator>Al</dc:creator>"
            "<pubDate>Tue, 02 Jan 2024 04:04:05 +0100</pubDate>"
            "<description><![CDATA[<p>One</p><script>x</script><p>T<b>wo</b></p>]]></description>"
        ),
        """<a:feed xmlns:a="http://www.w3.org/2005/Atom"><a:entry><a:id>7</a:id>
        <a:title type="text">A &amp; B</a:title><a:link rel="edit" href="/e"/><a:link href="/p/7"/>
        <a:author><a:name>Al</a:name></a:author><a:published>2024-01-02T03:04:05Z</a:published>
        <a:content type="xhtml"><div><p>One</p><p>Two</p></div></a:content></a:entry></a:feed>""",
        """<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#"
        xmlns="http://purl.org/rss/1.0/" xmlns:d="http://purl.org/dc/elements/1.1/"><channel/>
        <item r:about="7"><title>A &amp; B</title><link>/p/7</link><d:creator>Al</d:creator>
        <d:date>2024-01-02T03:04:05Z</d:date><description>One&lt;br>Two</description></item></r:RDF>""",
        json.dumps(
            {
                "items": [
                    {"id": 7, "title": "A & B", "url": "/p/7", "authors": [{"name": "Al"}]}
                    | {"date_published": "2024-01-02T03:04:05Z", "content_html": "One<p>Two"},
                    None,
                ]
            }
        ),
    ]
    for [post] in map(entries, documents):
        assert (post.post_id, post.title, post.text, post.author) == (
            "7",
            "A & B",
            "One\nTwo",
            "Al",
        )
        assert post.url == "https://example.org/p/7"
        assert iso(post.published_at) == "2024-01-02T03:04:05Z"


@pytest.mark.parametrize(
    ("declared", "actual", "content_type", "title"),
    [
        ("utf-8", "cp1252", "", "Café “x”"),
        ("iso-8859-1", "utf-8", "", "Café “x”"),
        ("iso-8859-1", "cp1252", "", "Café “x”"),
        ("utf-16", "utf-16", "", "Café"),
        ("windows-1251", "cp1251", "text/xml; charset=iso-8859-1", "Новости"),
        ("nonsense", "koi8-r", "text/xml; charset=koi8-r", "Новости"),
        ("Shift_JIS", "cp932", "", "ニュース①"),
    ],
)
def test_encodings(declared, actual, content_type, title):
    document = rss(f"<title>{title}</title>", prolog=f'<?xml version="1.0" encoding="{declared}"?>')
    assert entries(document, actual, content_type)[0].title == title


def test_damage_costs_no_whole_entry():
    items = (
        "<title>1 < 2 &nbsp;&#8;&unknown; List&lt;int&gt;</title><link>/?a=1&copy=2</link>",
        "<title>Two</title><description>open<br>tag <img src=x></description>",
        "<title>&own;</title>",
    )
    prolog = '<b>Warning</b>: PHP\n<?xml version="1.0"?><!DOCTYPE rss [<!ENTITY own "Three">]>'
    found = entries(rss(*items, prolog=prolog) + "<script>junk")
    assert [post.title for post in found] == ["1 < 2 &unknown; List<int>", "Two", "Three"]
    assert (found[0].url, found[1].text) == ("https://example.org/?a=1&copy=2", "open\ntag")

    cut_short = rss("<title>Whole</title>", "<title>Half an entry</title>")[:-35]
    assert [post.title for post in entries(cut_short)] == ["Whole"]


def test_a_link_that_would_run_a_script_is_dropped():
    assert entries(rss("<title>x</title><link>javascript:alert(1)</link>"))[0].url is None


@pytest.mark.parametrize(
    ("document", "reason"),
    [
        (rss("&b;", prolog='<!DOCTYPE r [<!ENTITY a "x"><!ENTITY b "&a;&a;">]>'), "nested or"),
        (rss("&a;", prolog='<!DOCTYPE r [<!ENTITY a SYSTEM "other.xml">]>'), "external"),
        (rss("&a;" * 2000, prolog=f'<!DOCTYPE r [<!ENTITY a "{"x" * 2000}">]>'), "expand"),
        (rss("<a>" * 300 + "</a>" * 300), "nested more than 256"),
        (rss("& " + "<a>" * 300 + "</a>" * 300), "nested more than 256"),
        ('{"items":' + "[" * 100_000, "nested too deep"),
        (rss("<a/>" * 2_000_000), "2,000,000 tags"),
        (rss(*[""] * 100_001), "100,000 entries"),
    ],
    ids=lambda value: value[:20],
)
def test_limits(document, reason):
    with pytest.raises(UnreadableError, match=reason):
        entries(document)


@pytest.mark.parametrize("document", ["", "<!DOCTYPE html><p>Use <rss >", '{"error": 1}', "<svg/>"])
def test_other_documents_are_not_empty_feeds(document):
    with pytest.raises(WrongKindError):
        entries(document)


def test_the_publishers_wishes():
    head = (
        "<ttl>90</ttl><skipHours><hour>1</hour></skipHours><skipDays><day>Sunday</day></skipDays>"
    )
    feed = parse_feed(rss(head=head).encode(), URL)
    skipped = [hour for hour in range(168) if feed.skipped_hours >> hour & 1]
    assert (feed.ttl_seconds, skipped) == (5400, [1, 25, 49, 73, 97, 121, *range(144, 168)])


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("mar, 14 ott 2024 16:35:00 +02:00", "2024-10-14T14:35:00Z"),
        ("1 août 2024 à 09:05", "2024-08-01T09:05:00Z"),
        ("Tue, 5 Mar 24 12:30 AM EST", "2024-03-05T05:30:00Z"),
        ("Tue Mar 05 2024 10:00:00 GMT+0530 (India Standard Time)", "2024-03-05T04:30:00Z"),
        ("Tue Mar 5 10:00:00 CET 2024", "2024-03-05T09:00:00Z"),
        ("March 3rd, 2024", "2024-03-03T00:00:00Z"),
        ("2024-03-05 10:00:00 +0100 CET", "2024-03-05T09:00:00Z"),
        ("2024-03-05t23:59:60z", "2024-03-06T00:00:00Z"),
        ("Tue, 03/19/2024 - 10:00", "2024-03-19T10:00:00Z"),
        ("05.03.2024 10:00", "2024-03-05T10:00:00Z"),
        ("2024年3月5日 10:00", "2024-03-05T10:00:00Z"),
        ("1709632800000", "2024-03-05T10:00:00Z"),
        ("03/05/2024", None),
        ("Mon, 01 Jan 0001 00:00:00 +0000", None),
        ("Thu, 01 Jan 1970 00:00:00 GMT", None),
        ("31 Feb 2024", None),
        ("yesterday", None),
    ],
)
def test_dates(text, meant):
    seconds = parse_date(text)
    assert (seconds and iso(seconds)) == meant


@given(st.integers(10**6, 2**32), st.integers(-48, 56))
def test_standard_dates_in_any_zone(seconds, quarters):
    moment = datetime.fromtimestamp(seconds, UTC).astimezone(
        timezone(timedelta(minutes=15) * quarters)
    )
    spellings = (format_datetime(moment), moment.isoformat(), moment.strftime("%B %d %Y %X %z"))
    assert {parse_date(text) for text in spellings} == {seconds}


@given(st.text(), st.integers(0, 120))
def test_any_damage_gives_a_feed_or_a_refusal(noise, position):
    whole = rss(f"<guid>1</guid><title>t</title><pubDate>{escape(noise)}</pubDate>")
    for document in (whole, whole[:position] + noise + whole[position:], whole[:position]):
        with contextlib.suppress(UnreadableError):
            assert len(entries(document)) <= 1


def test_opml_survives_a_round_trip_and_sloppy_exports():
    feeds = [
        OpmlFeed("https://a.example/?x=1&y=2", 'Q&A <"é">', ("a/b", "c")),
        OpmlFeed("http://b/"),
    ]
    assert read_opml(write_opml("mine", feeds).decode()) == feeds

    sloppy = """<opml><body><outline text="Folder"><outline text="R&D" xmlurl=" http://a/?x&y "/>
    </outline><outline type="link" url="http://page/"/></body></opml>"""
    assert read_opml(sloppy) == [OpmlFeed("http://a/?x&y", "R&D", ("Folder",))]


def only_entry(item):
    namespaces = {"x": "www.w3.org/1999/xhtml", "i": "www.itunes.com/dtds/podcast-1.0.dtd"}
    declared = " ".join(f'xmlns:{prefix}="http://{url}"' for prefix, url in namespaces.items())
    document = (
        f"<feed {declared} xmlns:d='http://purl.org/dc/elements/1.1/'><entry>{item}</entry></feed>"
    )
    return parse_feed(document.encode(), URL).entries[0]


@pytest.mark.parametrize(
    ("item", "field", "meant"),
    [
        ('<content type="text/html" mode="base64">PHA+VMOpZTwvcD4=</content>', "text", "Tée"),
        ('<content type="application/octet-stream">VGVh</content>', "text", "Tea"),
        ('<content type="image/png">iVBORw0KGgo=</content><summary>A</summary>', "text", "A"),
        ('<content type="text/html">VGVh</content>', "text", "VGVh"),
        ("<description>Short</description><x:body><x:p>Whole</x:p></x:body>", "text", "Whole"),
        ("<id>1</id><i:author>Ana</i:author>", "author", "Ana"),
        ("<id>1</id><d:author>Ana</d:author>", "author", "Ana"),
    ],
)
def test_what_entries_say_in_rarer_ways(item, field, meant):
    assert getattr(only_entry(item), field) == meant


@pytest.mark.parametrize(
    ("title", "meant"),
    [
        ("Why <br> and </div> matter", None),
        ("<script>alert(1)</script> considered harmful", None),
        ("The <b></b> and <img> tags", None),
        ("A <em>very <b>good</b></em> day<br>indeed", "A very good day indeed"),
        ('<a href="/x">Linked</a> <img src="new.gif">', "Linked"),
    ],
)
def test_a_title_loses_its_formatting_and_keeps_markup_that_it_quotes(title, meant):
    assert only_entry(f"<title>{escape(title)}</title>").title == (meant or title)
