"""Tags and titles, from OPML and the command line and back out."""

import csv
import io
import json

import pytest

from nextpoll.feeds.opml import read_opml
from tests.support.http import Response, Server
from tests.support.platforms import Clock
from tests.support.polling import poll

FEED = """<rss><channel><title>The publisher's</title><language>en</language><item><guid>1</guid>
<title>A post</title><category>Local, mostly</category>
<enclosure url="http://a.example/1.mp3" type="audio/mpeg" length="9"/></item></channel></rss>"""


def table(cli, *arguments):
    return list(map(json.loads, cli("export", *arguments, "--format", "jsonl").out.splitlines()))


@pytest.mark.postgres
def test_folders_become_tags_that_select_feeds_and_go_out_again(cli, workspace, tmp_path):
    def column(name, *arguments):
        return {row["feed_id"][-1]: row[name] for row in table(cli, *arguments)}

    with Server(lambda _: Response(FEED)) as site:
        a, b, c = (f"{site.url}/{name}" for name in "abc")
        (tmp_path / "in.opml").write_text(
            f"""<opml><body><outline text="News"><outline text="My A" xmlUrl="{a}"/>
            <outline text="R&amp;D"><outline xmlUrl="{b}" category="/Daily"/></outline></outline>
            <outline text="news"><outline xmlUrl="{b}"/></outline>
            <outline text="Best"><outline xmlUrl="{a}"/></outline></body></opml>"""
        )
        cli("add", tmp_path / "in.opml")
        cli("add", c, "--tag", "best", "--delay", 0)
        cli("override", b, "--title", "My B", "--untag", "daily")
        cli("override", "tag:BEST", "--weight", 2, "--tag", "top")
        poll(workspace, Clock())

    tags = {"a": ["Best", "News", "top"], "b": ["News", "R&D"], "c": ["Best", "top"]}
    assert column("tags", "feeds") == tags
    assert column("title", "feeds") == {"a": "My A", "b": "My B", "c": "The publisher's"}
    assert cli("pause", "tag:news").out == f"Paused {a}\nPaused {b}\n"
    assert column("state", "feeds", "--tag", "top") == {"a": "paused", "c": "active"}
    assert {o.url[-1]: sorted(o.tags) for o in read_opml(cli("opml").out)} == tags
    assert "2  News" in cli("tags").out
    assert "Choose from Best, News, R&D, top." in cli("resume", "tag:nwes", status=1).err

    enclosure = {"url": "http://a.example/1.mp3", "type": "audio/mpeg", "length": 9}
    assert column("enclosures", "posts", "tag:R&D") == {"b": [enclosure]}
    [row] = csv.DictReader(io.StringIO(cli("export", "posts", b).out))
    assert (row["categories"], row["links"], row["language"]) == ('["Local, mostly"]', "", "en")
    assert "a.example" not in cli("export", "posts", "--pseudonymise").out
