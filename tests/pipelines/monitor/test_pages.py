"""The monitor's routes, over HTTP."""

import csv
import io
import re
import time

import feedparser
import pytest
import requests
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from nextpoll.monitor.charts import chart_of_days, usual_days, weekly_rhythm
from nextpoll.monitor.differences import difference
from nextpoll.monitor.savings import DayTotals
from nextpoll.posts import Post
from nextpoll.scheduling.budget import Budget
from nextpoll.settings import StorySettings
from nextpoll.times import DAY, HOUR
from tests.support.blogs import Blog, Blogs
from tests.support.collection import rows
from tests.support.monitor import address, arrive
from tests.support.polling import configure, set_schedule
from tests.support.web import serving
from warehouse.hosts import allow_hosts
from warehouse.monitor.totals import add_totals
from warehouse.polling.polls import save_budget
from warehouse.stories.groupings import datasets_behind
from warehouse.stories.updating import update_stories
from warehouse.tables.posts import posts

NOW = int(time.time())
HTML = {"Accept": "text/html"}


def words(response):
    return " ".join(re.sub("<[^>]*>", " ", response.text).split())


def opml(url):
    return {"opml": ("a.opml", f'<opml><body><outline xmlUrl="{url}"/></body></opml>')}


@pytest.mark.postgres
def test_the_overview_and_the_metrics_give_the_totals(workspace, web):
    arrive(workspace, "a", "one", "two")
    set_schedule(workspace, address("a"), failures=3, error="It broke", succeeded_at=NOW)
    day = NOW // DAY * DAY - DAY
    with workspace.database.write() as connection:
        totals = DayTotals("web", day, day, day + 12 * HOUR, 10, 30, 3, 5, 4, 4 * 600)
        add_totals(connection, "default", [totals])
        save_budget(connection, "default", "web", Budget(8, 0, 0))

    said = words(requests.get(f"{web}/datasets"))
    families = text_string_to_metric_families(requests.get(f"{web}/metrics").text)
    values = {each.name: each.value for family in families for each in family.samples}

    assert "Degraded 1 feed keeps failing." in said and "3 times: It broke" in said
    assert "Posts 2 in 24 hours Mean delay 10m 2h with a timer Requests 75% fewer" in said
    assert "Measured 30 10m The plan 40 no study Hourly polling 120 30m" in said
    assert "Timer at equal cost 30 2h" in said
    assert "Nothing was polled" in requests.get(f"{web}/datasets/default?days=1").text
    expected = {"healthy": 0, "feeds_keep_failing": 1, "requests_total": 30, "posts_total": 5}
    assert {name: values[f"nextpoll_{name}"] for name in expected} == expected


@pytest.mark.postgres
def test_feeds_are_filtered_sorted_and_changed_together(workspace, web):
    for name, title in (("a", "Äpfel 100%"), ("b", "Bees"), ("c", "Cats")):
        arrive(workspace, name, "post", title=title, tags=["odd"] * (name != "b"))
    other = arrive(workspace, "d", "post", dataset="other")
    set_schedule(workspace, address("c"), failures=1, error="It broke")
    url = f"{web}/datasets/default/feeds"

    def listed(**asked):
        return "".join(re.findall(r"<bdi>(.)", requests.get(url, asked).text))

    assert (listed()[0], listed(sort="added"), listed(state="failing")) == ("C", "CBÄ", "C")
    assert (listed(q="äPFEL"), listed(q="%"), listed(tag="odd")) == ("Ä", "Ä", "CÄ")
    requests.post(f"{url}?tag=odd", {"action": "pause", "every": True})
    assert (listed(state="active"), listed(state="failing")) == ("B", "")
    assert "Resume it" in requests.post(url, {"action": "poll", "key": 1}).text
    assert "Delete 1 feed?" in requests.post(url, {"action": "delete", "key": 1}).text
    requests.post(url, {"action": "delete", "key": other, "confirmed": True})
    assert rows(workspace, "SELECT count(*) FROM posts") == [(4,)]
    assert requests.get(f"{url}/2").ok and requests.get(f"{url}/{other}").status_code == 404


def test_stories_are_asked_for_and_posts_then_lead_to_theirs(workspace, web):
    url = f"{web}/datasets/default"
    assert "no posts to group" in requests.post(f"{url}/stories").text
    arrive(workspace, "a", "Elbe flood in Dresden #elbe", "Dresden: the Elbe flood rises #elbe")
    requests.post(f"{url}/stories")
    with workspace.database.read() as connection:
        assert [*datasets_behind(connection, NOW)] == ["default"]  # What the sensor launches.
    assert "Story of" not in requests.get(f"{url}/posts").text

    update_stories(workspace.database, "default", StorySettings())
    assert requests.get(f"{url}/posts").text.count("Story of 2 posts") == 2
    [story] = re.findall(r'"(/stories/default/.*?)"', requests.get(f"{url}/posts/1").text)
    assert "rises" in requests.get(web + story).text


@pytest.mark.parametrize("title", ["Elbe  FLOOD", "Elbe flood | The Paper"])
def test_a_result_does_not_repeat_the_headline_that_opens_its_article(workspace, web, cli, title):
    arrive(workspace, "a", Post("1", NOW - 9, title))
    with workspace.database.write() as connection:
        connection.execute(posts.update().values(full_text="Elbe flood\nThe bridges are shut."))
    update_stories(workspace.database, "default", StorySettings())

    for path in ("datasets/default/posts", "stories/default"):
        page = requests.get(f"{web}/{path}?q=bridges").text
        assert 'dir="auto">The <mark>bridges</mark> are shut.</p>' in page
    assert "— The bridges are shut." in cli("search", "bridges").out


def test_a_mistake_names_the_page_that_mends_it_and_not_a_command(workspace, web):
    arrive(workspace, "a", "Elbe flood")
    url = f"{web}/datasets/default"

    def said(response):
        [error] = re.findall('notice bad" role="[a-z]+">(.*)', response.text)
        assert "nextpoll " not in error
        return error

    assert "Group the posts" in said(requests.get(f"{web}/stories/default", headers=HTML))
    assert 'href="/datasets/default"' in requests.get(f"{web}/stories").text
    update_stories(workspace.database, "default", StorySettings())
    for response in (
        requests.get(f"{url}/posts?tag=x"),
        requests.get(f"{url}/posts?feed=x"),
        requests.get(f"{url}/posts.csv?feed=x", headers=HTML),
        requests.get(f"{web}/stories/default?feed=x"),
        requests.post(f"{url}/feeds", {"action": "untag", "key": 1, "tags": "x"}),
    ):
        assert "Feeds page" in said(response)
    assert "Feeds page" in said(requests.get(f"{web}/datasets/x/posts.jsonl", headers=HTML))
    assert "'nextpoll export feeds" in requests.get(f"{url}/posts.csv?feed=x").json()["error"]


def test_csv_and_atom_hold_the_result_as_text(workspace, web):
    title, text = '=HYPERLINK("x") flood', "<script>alert(1)</script>\x0b"
    hostile = Post("1", NOW - 9, title, text, url="javascript:alert(1)")
    arrive(workspace, "a", hostile, "flood again", "chess", title="+cmd|x")
    url, asked = f"{web}/datasets/default/posts", {"q": "flood OR <b>"}

    table = list(csv.DictReader(io.StringIO(requests.get(f"{url}.csv", asked).text)))
    atom = feedparser.parse(requests.get(f"{url}.atom", asked).content)

    assert [(row["title"], row["feed_title"]) for row in table] == [
        *(("", "'+cmd|x"), (f"'{title}", "'+cmd|x"))
    ]
    assert not atom.bozo and atom.feed.title == "flood OR <b> in default"
    assert [entry.title for entry in atom.entries] == ["flood again", title]
    content = atom.entries[1].content[0]
    assert (content.type, content.value) == ("text/plain", text.strip())
    assert "javascript:" not in requests.get(f"{url}.atom").text


def test_the_browser_reaches_a_private_address_only_if_the_settings_allow_it(
    workspace, web, monkeypatch, tmp_path
):
    monkeypatch.setenv("NEXTPOLL_FEED_KEY", "a-secret-value")
    url = f"{web}/datasets/default/add"
    with Blogs({"a": Blog([NOW - 9])}) as blogs:
        feed = blogs.address("a")
        (tmp_path / "list.txt").write_text(feed)
        with workspace.database.write() as connection:  # As 'nextpoll add' would have.
            allow_hosts(connection, "default", ["127.0.0.1"])
        named = f"{feed} {feed.replace('127.0.0.1', 'localhost')} mastodon:{blogs.url}/@name"
        refused = requests.post(url, {"addresses": named}, files=opml(f"{feed}?listed"))
        assert (refused.status_code, refused.text.count("has a private address")) == (400, 4)
        assert not blogs.requests and not rows(workspace, "SELECT 1 FROM feeds")

        configure(workspace, '[fetching]\nallow_private = ["127.0.0.1"]')
        named = f"{feed}?key=${{NEXTPOLL_FEED_KEY}} {tmp_path / 'list.txt'}"
        added = requests.post(url, {"addresses": named, "dataset": "new"})

    assert "Added 1 feed." in added.text and "is not a web address" in added.text
    assert blogs.requests and not any("a-secret" in each.target for each in blogs.requests)
    assert rows(workspace, "SELECT dataset, secrets FROM feeds") == [("new", None)]
    assert rows(workspace, "SELECT dataset FROM allowed_hosts") == [("default",)]


def test_the_read_token_sees_every_page_and_changes_nothing(workspace):
    arrive(workspace, "a", "flood")
    owner, reader = ("", "a-long-enough-token"), ("", "one-that-only-reads")
    with serving(workspace, token=owner[1], read_token=reader[1]) as web:
        url = f"{web}/datasets/default"
        requests.post(f"{url}/alerts/new", {"title": "A", "query": "flood"}, auth=owner)
        pages = "feeds feeds/1 feeds.opml add posts posts/1 alerts alerts/1 alerts/new"
        for page in (url, f"{web}/metrics", *(f"{url}/{each}" for each in pages.split())):
            seen = requests.get(page, auth=reader)
            assert seen.ok and not re.search('name="action"|>(Save|Add|Remove)<', seen.text)
            assert requests.get(page).status_code == 401
        for form in ("feeds", "feeds/1", "add", "stories", "alerts/1", "alerts/1/remove"):
            assert requests.post(f"{url}/{form}", auth=reader).status_code == 403
        assert requests.get(f"{url}/alerts/1/remove", auth=owner).status_code == 405


def test_a_mistake_is_explained_and_the_form_keeps_what_was_typed(workspace, web):
    arrive(workspace, "a", "flood")
    for path, form, said in [
        ("/posts?q=typed&since=then", None, "is no time"),
        ("/posts?q=-typed", None, "nothing to look for"),
        ("/feeds/1", {"title": "typed", "interval": "1s"}, "Choose from 1m"),
        ("/add", {"tags": "typed"}, "nothing to add"),
        ("/alerts/new", {"title": "typed"}, "nothing to look for"),
        ("/alerts/new", {"title": "typed", "query": "x", "channel": "PATH"}, "no such channel"),
    ]:
        url = f"{web}/datasets/default{path}"
        answer = requests.request("POST" if form else "GET", url, data=form, headers=HTML)
        assert (answer.status_code, said in answer.text, 'typed"' in answer.text) == (400, 1, 1)
    assert requests.get(f"{web}/datasets/nope/feeds").status_code == 404


@given(st.text("ab \n", max_size=30), st.text("ab \n", max_size=30))
def test_a_difference_holds_both_texts(old, new):
    def side(without):
        return "".join(text for kind, text in difference(old, new) if kind != without)

    assert (side("added").split(), side("removed").strip()) == (old.split(), new.strip())


@given(st.dictionaries(st.integers(0, 20_000).map(DAY.__mul__), st.integers(1, 999), min_size=1))
def test_a_chart_fits_its_frame_and_leaves_out_only_strays(counts):
    chart = chart_of_days(counts, *usual_days(counts))

    assert 0.995 <= sum(bar.value for bar in chart.bars) / sum(counts.values()) <= 1
    assert all(bar.height <= 100 and bar.x + chart.width < 100.01 for bar in chart.bars)


def test_the_weekly_rhythm_starts_on_monday():
    wednesday_at_nine = 1_700_038_800

    assert weekly_rhythm([wednesday_at_nine] * 2)[2][9] == (2, 4)
