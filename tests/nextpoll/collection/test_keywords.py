import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpoll.collection.keywords import category_path, directory_keywords, distinct_keywords


@pytest.mark.parametrize(
    ("path", "category"),
    [
        ("/en/Arts/Anime/", "Arts/Anime"),
        ("/en/Arts/Anime", "Arts/Anime"),
        ("/en/Arts/index.html", "Arts"),
        ("/en/Arts/?page=2", "Arts"),
        ("/en/Q&A/", "Q%26A"),
        ("/en/Q%26A/", "Q%26A"),
        ("/en/", None),
        ("/english/Arts/", None),
        ("/en/a/b/a/b/a/b/a/", None),
        (".other.example/en/Arts/", None),
    ],
)
def test_a_category_is_any_path_below_the_start(path, category):
    assert category_path(f"https://dir.example{path}", "https://dir.example/en/") == category


def test_short_and_lone_terms_are_dropped():
    paths = [
        "Arts",
        "Arts/TV",
        "Arts/Video_Games",
        "Fun",
        "Fun/TV",
        "Fun/Video%20Games",
        "Fun/Go_Kart",
    ]

    assert sorted(directory_keywords(paths, seed=0)) == ["Arts", "Fun", "Video Games"]


@given(st.lists(st.text("abAB_/", max_size=12)), st.integers(0, 9))
def test_more_categories_never_reorder_the_keywords(paths, seed):
    some = [keyword.casefold() for keyword in directory_keywords(paths[::2], seed)]
    every = [keyword.casefold() for keyword in directory_keywords(paths, seed)]

    assert [keyword for keyword in every if keyword in some] == some
    assert len(set(every)) == len(every)


def test_a_users_own_keywords_keep_their_order_and_may_be_short():
    assert distinct_keywords(["birds", " AI ", "", "Birds", "old  maps"]) == [
        "birds",
        "AI",
        "old maps",
    ]
