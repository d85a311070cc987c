"""What an entry carries besides its text, in each format."""

import json

import pytest

from nextpoll.feeds.carried import MOST_CARRIED, language_of, links_in
from nextpoll.feeds.parsing import parse_feed
from nextpoll.posts import Carried, Enclosure

BASE = "https://news.example/a/feed"
TEXT = "<p><a class='x' href='/one?a=1&amp;b=2'>One</a> and https://other.example/two.</p>"
DOCUMENTS = {
    "rss": f"""<rss><channel><language>de-AT</language><item><guid>1</guid>
        <category>Politik</category><category> Wien </category><category>Wien</category>
        <enclosure url="1.mp3" type="audio/mpeg" length="1234"/>
        <enclosure url="javascript:1"/><enclosure url="/1.jpg" length="0"/>
        <description><![CDATA[{TEXT}]]></description></item></channel></rss>""",
    "atom": f"""<feed xmlns="http://www.w3.org/2005/Atom" xml:lang="en"><entry xml:lang="de_AT">
        <id>1</id><category term="7" label="Politik"/><category term="Wien"/>
        <link rel="enclosure" href="1.mp3" type="audio/mpeg" length="1234"/>
        <link rel="enclosure" href="/1.jpg" length="unknown"/>
        <content type="html"><![CDATA[{TEXT}]]></content></entry></feed>""",
    "json": json.dumps(
        {
            "language": "de-AT",
            "items": [
                {
                    "id": "1",
                    "tags": ["Politik", None, "Wien"],
                    "content_html": TEXT,
                    "attachments": [
                        {"url": "1.mp3", "mime_type": "audio/mpeg", "size_in_bytes": 1234},
                        {"url": "/1.jpg"},
                    ],
                }
            ],
        }
    ),
}


@pytest.mark.parametrize("kind", DOCUMENTS)
def test_every_format_gives_the_same(kind):
    [entry] = parse_feed(DOCUMENTS[kind].encode(), BASE).entries

    assert entry.carried == Carried(
        "de-at",
        ("Politik", "Wien"),
        (
            Enclosure("https://news.example/a/1.mp3", "audio/mpeg", 1234),
            Enclosure("https://news.example/1.jpg"),
        ),
        ("https://news.example/one?a=1&b=2", "https://other.example/two"),
    )


@pytest.mark.parametrize(
    ("markup", "links"),
    [
        ('<A HREF = "//b.example/it\'s">', ["https://b.example/it's"]),
        ("<a href=x?a=1&copy=2>", ["https://news.example/a/x?a=1&copy=2"]),
        ("<a data-href='/no' href='/yes'/>", ["https://news.example/yes"]),
        ("<a href='#note'><a href='mailto:a@b.example'><abbr href='/no'><a name='x'>", []),
    ],
)
def test_links_as_they_are_written(markup, links):
    assert list(links_in(markup, "", BASE)) == links


def test_an_entry_carries_only_so_much():
    markup = "".join(f"<a href='/{n}'>" for n in range(2 * MOST_CARRIED))

    assert len(links_in(markup, "", BASE)) == MOST_CARRIED
    assert language_of("English, mostly") is None
