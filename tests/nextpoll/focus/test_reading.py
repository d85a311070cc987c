import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpoll.errors import NextpollError
from nextpoll.focus.duplicates import NearDuplicates
from nextpoll.focus.pages import pack, unpack
from nextpoll.focus.seeds import KnownPage, landed_seeds, landing_of, suggest_seeds
from nextpoll.focus.words import stems, url_terms
from tests.support.topics import parsed

URL = "http://site.test/guide/bees.html"


def test_page_keeps_main_text_apart_and_knows_its_place():
    page = parsed(
        URL,
        """<title>Bees</title>
        <nav class="breadcrumb"><a href="/">Home</a> <a href="./">Guide</a>
          <a href="bees.html">Bees</a></nav>
        <main><h1>Keeping bees</h1><p>Start with <b>one</b> hive.<script>x()</script>
          <ul><li><a href="a">A</a><li><a href="b#top">B</a><li><a href="c">C</a>
          <li><a href="ad" rel="nofollow">Ad</a></ul></main><footer>Imprint</footer>""",
    )

    assert page.text.startswith("Keeping bees\nStart with one hive.\nA")
    assert page.surroundings == "Home Guide Bees\nImprint"
    assert page.headings == "Keeping bees"
    assert page.parent == "http://site.test/guide/"
    assert list(page.links.values()) == ["Home", "Guide", "A", "B", "C"]
    assert page.lists == [[2, 3, 4]]


PIECES = "<main>|<nav>|</nav>|<ul>|<a href=x>|ä\0|<h1>|<a rel=up href>|<base href>|<p class>"


@given(st.lists(st.sampled_from([*PIECES.split("|"), "<frameset>"])))
def test_any_markup_gives_a_page_that_can_be_stored(pieces):
    page = parsed(URL, "".join(pieces))

    assert unpack(pack(page=[page])) == {"page": [page]}


def test_forms_of_a_word_share_a_stem_and_stop_words_go():
    assert stems("the hives of die Bienen und Schwärme") == stems("hive Biene Schwarm")
    assert url_terms(URL)[:3] == ["^site.test", "^site.test/guide", "^site.test/guide/bees"]


def test_near_duplicates_are_exactly_those_above_the_threshold():
    generator, finder = random.Random(0), NearDuplicates()
    for number in range(200):
        words = [f"{generator.random()}" for _ in range(200)]
        assert finder.original_of(f"{number}", words) is None
        assert finder.original_of("close", words[:191]) == f"{number}"
        assert finder.original_of("not close enough", words[:190]) is None


def test_seeds_that_redirect_to_one_page_must_agree():
    assert landing_of("a", {"a": "b", "b": "c"}) == "c"
    assert landing_of("a", {"a": "b", "b": "a"}) == "a"
    with pytest.raises(NextpollError, match="a and b both lead to c"):
        landed_seeds({"a": True, "b": False}, {"a": "c", "b": "c"})


def test_suggestions_rank_by_the_words_and_draw_the_others_from_pages_without_them():
    pages = [
        KnownPage("http://s.test/1", "Recipes", "Bread with honey, and much else besides"),
        KnownPage("http://s.test/2", "Honey bees", "A bee makes honey"),
        KnownPage("http://s.test/3", "Sailing", "Boats"),
    ]

    found = suggest_seeds(pages, "honey", count=5, seed=0)

    assert [page.title for page in found[True]] == ["Honey bees", "Recipes"]
    assert [page.title for page in found[False]] == ["Sailing"]
    with pytest.raises(NextpollError, match="None of the 3 pages"):
        suggest_seeds(pages, "volcano", count=5, seed=0)
