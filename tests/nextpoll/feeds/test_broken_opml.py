"""An OPML file gives all its feeds, or names those that it could not read."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpoll.feeds.opml import OpmlFeed, read_opml
from scrapers.feeds.sources import address_of, read_sources
from tests.support.cases import cases, expected_of


def opml(middle):
    first, last = (f'<outline text="{n}" xmlUrl="https://{n}.example/"/>' for n in ("a", "z"))
    return f'<opml><body><outline text="News">{first}{middle}{last}</outline></body></opml>'


@pytest.mark.parametrize("case", cases("opml"), ids=lambda case: case.name)
def test_case(case):
    sources = read_sources(["feeds.opml"], case, print)
    assert [address_of(source.text) for source in sources] == expected_of(case)["feeds"]


@pytest.mark.parametrize(
    ("outline", "title"),
    [
        ('<outline text="The "Gull" weekly" xmlUrl="@"/>', 'The "Gull" weekly'),
        ('<outline text="12" singles" created="today" xmlUrl="@"/>', '12" singles'),
        ('<outline text="Q&A <b>now</b> &eacute;" xmlUrl="@" />', "Q&A <b>now</b> é"),
        ("<outline text='Ana's' xmlUrl='@'/>", "Ana's"),
        ('<outline text="Open" xmlUrl="@">', "Open"),
        ('<outline text="Twice" text="x"xmlUrl="@"></outline>', "Twice"),
        ("<OUTLINE text=Bare XMLURL=@ />", "Bare"),
        ("<outline text=\u201cCurly\u201d xmlUrl=\u201c@\u201d/>", "Curly"),
        ('<outline text="Unclosed xmlUrl="@"/><!-- <outline xmlUrl="x"/> -->', "Unclosed"),
    ],
)
def test_a_broken_outline_costs_neither_itself_nor_its_neighbours(outline, title):
    url = "https://m.example/?a=1&url=2"
    assert read_opml(opml(outline.replace("@", url))) == [
        OpmlFeed("https://a.example/", "a", ("News",)),
        OpmlFeed(url, title, ("News",)),
        OpmlFeed("https://z.example/", "z", ("News",)),
    ]


@given(st.text("ab \"'<>&/=", max_size=20))
def test_no_title_hides_a_feed(title):
    outlines = read_opml(opml(f'<outline text="{title}" xmlUrl="https://m.example/"/>'))
    assert [outline.url[8] for outline in outlines] == ["a", "m", "z"]


def test_what_cannot_be_read_is_named(tmp_path):
    whole = opml('<outline type="rss" text="Lost" htmlUrl="https://lost.example/"/>')
    (tmp_path / "feeds.opml").write_text(whole[: whole.index("z.example")])

    sources = read_sources(["feeds.opml"], tmp_path, (said := []).append)

    assert [source.text for source in sources] == ["https://a.example/"]
    assert "'Lost' names no feed" in said[1] and "cut short" in said[2] and "'z'" in said[2]
