from itertools import pairwise

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpoll.errors import NextpollError
from nextpoll.settings import Ranking
from nextpoll.stories.forest import Story
from nextpoll.stories.measures import best_match_f1, edge_accuracy
from nextpoll.stories.queries import QueryPart, parse_query
from nextpoll.stories.ranking import Candidate, rank
from nextpoll.stories.summaries import headline
from nextpoll.stories.terms import post_terms
from nextpoll.stories.tokens import tokens
from nextpoll.times import DAY, WEEK


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("RT @Met_Office: the storm &amp; floods", "@met_office storm floods"),
        (
            "#PrayForBoston #COflood $AAPL #1",
            "#prayforboston pray boston #coflood co flood #aapl aapl",
        ),
        ("Die Straße in Mu\u0308nchen ist überflutet", "strasse munchen uberflutet"),
        (
            "#四川地震# 成都的房屋倒塌了，ＣＮＮ报道",
            "#四川地震 四川 川地 地震 成都 房屋 屋倒 倒塌 cnn 报道",
        ),
        ("(HTTP://WWW.Example.org:80/A/?utm_source=x&b=2#top).", "example.org/A?b=2"),
        ("https://example.org/A/ http://t.co/cutsho…", "example.org/A"),
    ],
)
def test_tokens(text, expected):
    assert tokens(pl.Series([text]))["token"].to_list() == expected.split()


@settings(max_examples=15)
@given(st.lists(st.text("a#@$:/.htpsw 地的é\0\n_1", max_size=40), max_size=20))
def test_a_posts_terms_do_not_depend_on_its_batch(texts):
    def terms_of(some):
        nothing = [None] * len(some)
        offsets, values = post_terms(some, nothing, nothing, nothing)
        return [values[start:end].tolist() for start, end in pairwise(offsets)]

    assert terms_of(texts) == terms_of(texts[:3]) + terms_of(texts[3:])


def test_query_syntax():
    query = parse_query(
        '"Power Cut" #Köln OR @bob -test NOT drill', since="2024-01-01", until="2024-01-01"
    )

    assert query.wanted == (
        (QueryPart("power cut"),),
        (QueryPart(marks=("#koln",)), QueryPart(marks=("@bob",))),
    )
    assert [part.words for part in query.unwanted] == ["test", "drill"]
    assert (query.since, query.until) == (1704067200, 1704067200 + DAY - 1)


@pytest.mark.parametrize(
    ("text", "filters", "message"),
    [
        ("", {}, "nothing to look for"),
        ("*** -storm", {}, "nothing to look for"),
        ("a " * 33, {}, "over 32 words"),
        ("a" * 1001, {}, "over 1,000 characters"),
        ("a", {"since": "yesterday"}, "no time for 'since'"),
        ("a", {"since": "2024-02-01", "until": "2024-01-01"}, "Swap them"),
    ],
)
def test_a_query_that_cannot_be_answered_says_why(text, filters, message):
    with pytest.raises(NextpollError, match=message):
        parse_query(text, **filters)


@pytest.mark.parametrize(("alpha", "beta", "best"), [(1, 0, 1), (0, 1, 2), (0, 0, 3)])
def test_each_weight_of_the_ranking_favours_its_own_story(alpha, beta, best):
    def candidate(story_id, matches, marked, last_at):
        story = Story(story_id, story_id, 100, 0, last_at, True, story_id, 0, story_id)
        return Candidate(story, matches, marked)

    candidates = [candidate(1, 90, 0, 0), candidate(2, 30, 30, 0), candidate(3, 1, 0, WEEK)]
    score, first = rank(candidates, WEEK, Ranking(alpha=alpha, beta=beta))[0]

    assert (score, first.story.story_id) == (1, best)


def test_measures():
    stories, events = [1, 1, 1, 1, 2], ["a", "a", "b", None, "b"]

    assert best_match_f1(stories, events) == pytest.approx((4 / 5 + 2 / 3) / 2)
    assert best_match_f1(stories, events, strict=True) == pytest.approx((4 / 6 + 2 / 3) / 2)
    assert edge_accuracy([None, 1, 1, None], [None, 1, 2, 3]) == 0.5


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Flood (map at https://a.test/b) in Dresden", "Flood (map at) in Dresden"),
        ("Flood [map: https://a.test/b?c[]=1].", "Flood [map:]."),
        ("Flood (https://a.test/b), says the mayor", "Flood, says the mayor"),
        ("Flood (see https://a.test/Elbe_(river))", "Flood (see)"),
        ("“Stay away https://a.test/b” https://a.test/c(d", "“Stay away”"),
        ("地震（详见https://a.test/b）已致三人受伤", "地震（详见）已致三人受伤"),
        ("RT @ann: https://a.test/b Flood", "Flood"),
        ("https://a.test/b", "https://a.test/b"),
    ],
)
def test_a_headline_loses_its_links_but_not_what_encloses_them(text, expected):
    assert headline(text) == expected
