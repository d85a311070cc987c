"""Tags and titles, from OPML and the command line and back out."""

import csv
import io
import json

import pytest

from nextpoll.feeds.opml import read_opml
from tests.support.http import Response, Server
from tests.support.platforms import Clock
from tests.support.polling import poll
from tests.support.post_files import read_posts

FEED = """<rss><channel><title>The publisher's</title><language>en</language><item><guid>1</guid>
<title>A post</title><category>Local, mostly</category>
<enclosure url="http://a.example/1.mp3" type="audio/mpeg" length="9"/></item></channel></rss>"""
TEASER = "<description>Teaser</description><pubDate>2001-09-09T01:46:40Z</pubDate></item>"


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
    statuses = map(json.loads, cli("status", "tag:top", "--json").out.splitlines())
    assert [status["tags"] for status in statuses] == [tags["a"], tags["c"]]
    assert "2  News" in cli("tags").out
    assert "Choose from Best, News, R&D, top." in cli("resume", "tag:nwes", status=1).err

    enclosure = {"url": "http://a.example/1.mp3", "type": "audio/mpeg", "length": 9}
    assert column("enclosures", "posts", "tag:R&D") == {"b": [enclosure]}
    [row] = csv.DictReader(io.StringIO(cli("export", "posts", b).out))
    assert (row["categories"], row["links"], row["language"]) == ('["Local, mostly"]', "", "en")
    assert "a.example" not in cli("export", "posts", "--pseudonymise").out


def test_exported_posts_are_imported_as_they_were(cli, workspace, tmp_path):
    with Server(lambda _: Response(FEED.replace("</item>", TEASER))) as site:
        cli("add", site.url, "--delay", 0)
        poll(workspace, Clock())
    with workspace.database.write() as connection:
        connection.exec_driver_sql("UPDATE posts SET full_text = 'The article', withdrawn_at = 9")

    for kind in ("csv", "jsonl", "parquet"):
        cli("export", "posts", "--output", tmp_path / f"posts.{kind}")
        [post] = read_posts(tmp_path / f"posts.{kind}").to_dicts()
        assert (post["title"], post["text"], post["published_at"]) == ("A post", "Teaser", 10**9)
