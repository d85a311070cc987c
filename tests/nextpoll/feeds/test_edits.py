"""What is an edit and what is noise; what is a withdrawal and what has scrolled out."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpoll.feeds.edits import EditVerdict, Wording, judge
from nextpoll.feeds.vanishing import vanished
from nextpoll.times import DAY, HOUR

STORY = "The council met on Tuesday. It voted for the new bridge."


def verdicts(*texts):
    return judge([(Wording("Title", old), Wording("Title", new)) for old, new in texts])


@pytest.mark.parametrize(
    "pattern",
    [
        "{story}\n{n} comments",
        "{story} Views: {n}",
        "{story} ({n} shares)",
        "{story}\nThis article has been read {n} times.",
        "{story}\nPoints: {n}\n# Comments: {n}",
        "{story}\n{n} points by ada | {n} minutes ago",
        "{story} {n} Kommentare",
        "{story}\n👍 {n}k",
        "{story} https://a.example/b?id=7&utm_source=feed{n}&fbclid=x{n}",
        "{story}\nAdvertisement: {ad}",
        "Sponsored\n{ad}\n{story}",
        "{story} [Ad] {ad}",
        "{story}\nThis post is brought to you by {ad}",
    ],
)
def test_noise_is_no_edit_and_hides_none(pattern):
    old = pattern.format(story=STORY, n=9, ad="Acme anvils. Buy one!")
    new = pattern.format(story=STORY, n="1,204", ad="Cheap flights to Oslo")

    assert verdicts((old, new)) == [EditVerdict.SAME]
    assert verdicts((old, new.replace("Tuesday", "Monday"))) == [EditVerdict.EDITED]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("3 people died.", "5 people died."),
        ("The bill passed by 12 votes.", "The bill passed by 21 votes."),
        ("Rovers win by 3 points", "Rovers win by 5 points"),
        ("It sold 300 shares.", "It sold 3,000 shares."),
        ("It had 40 comments from the public on it.", "It had 400 comments from the public on it."),
        ("The bill was sponsored by Ada.", "The bill was sponsored by Bob."),
        ("He is guilty.", "He is not guilty."),
        ("Ask smith.", "Ask Smith."),
        (STORY, f"{STORY} The mayor objected."),
        (f"{STORY} The mayor objected.", STORY),
        ("It was on Tuesday at the […]", "It was on Monday at the town […]"),
    ],
)
def test_a_small_correction_is_an_edit(old, new):
    assert verdicts((old, new), (STORY, STORY)) == [EditVerdict.EDITED, EditVerdict.SAME]


def test_a_teaser_and_its_whole_text_are_one_version():
    teaser = "The council met on […] Read more"

    assert verdicts((teaser, STORY)) == verdicts((None, STORY)) == [EditVerdict.FULLER]
    assert verdicts((STORY, teaser)) == verdicts((STORY, None)) == [EditVerdict.SAME]
    assert verdicts((STORY, STORY.replace(". ", ".\n\u200b"))) == [EditVerdict.SAME]


@pytest.mark.parametrize(
    "pattern",
    [
        "Story {k} had 3 dead. Lukukertoja {n}",
        "Story {k} had 3 dead.\n{own}",
        "Story {k} had 3 dead.\n{ad}\nEnd {k}.",
    ],
)
def test_noise_in_unknown_words_shows_by_changing_in_many_entries(pattern):
    wares = ["Anvils", "Boots", "Cheese", "Drills", "Eggs"]
    pairs = [
        [pattern.format(k=k, n=k + n, ad=wares[n], own=wares[(k + n) % 5]) for n in (0, 1)]
        for k in range(4)
    ]
    pairs[2][1] = pairs[2][1].replace("3 dead", "5 dead")

    assert verdicts(*pairs) == [
        EditVerdict.SAME,
        EditVerdict.SAME,
        EditVerdict.EDITED,
        EditVerdict.SAME,
    ]


def test_a_correction_notice_on_every_entry_is_an_edit_of_each():
    pairs = [(f"Story {k}.\nBy Ada.", f"Story {k}.\nCorrection: by Bob.") for k in range(4)]

    assert verdicts(*pairs) == [EditVerdict.EDITED] * 4


@given(st.lists(st.tuples(*[st.none() | st.text("a1. \n…[]:", max_size=12)] * 2), max_size=5))
def test_an_unchanged_entry_is_never_an_edit_whatever_its_neighbours_do(pairs):
    assert verdicts((STORY, STORY), *pairs)[0] is EditVerdict.SAME


TIMES = {name: 1000 * DAY + HOUR * hour for hour, name in enumerate("abcdefghij")} | {"P": DAY}


@pytest.mark.parametrize(
    ("before", "now", "gone"),
    [
        ("edcb", "ecba", "d"),
        ("edcb", "gfec", "d"),
        ("edcb", "dcba", "e"),
        ("bcde", "cefg", "d"),
        ("edcb", "gfed", ""),
        ("edcb", "ed", ""),
        ("edcb", "jihg", ""),
        ("Pfedcb", "Phgfed", ""),
        ("edcbP", "gfedP", ""),
        ("fedcb", "bgfed", ""),  # An update brought the oldest to the top.
        ("bfcgae", "bfgaeh", ""),  # Ranked.
        ("jihgfedcba", "ja", ""),
        ("wxyz", "wyz", "x"),
        ("wxyz", "xyzv", ""),
        ("wxyz", "zyw", ""),
    ],
)
def test_what_has_vanished(before, now, gone):
    assert vanished(list(before), list(now), TIMES) == list(gone)


@given(st.integers(1, 9), st.integers(0, 9), st.integers(0, 9), st.booleans(), st.booleans())
def test_scrolling_never_withdraws(size, arrived, left, is_dated, is_rising):
    before, now = range(size), range(left, size + arrived)
    times = {str(n): n if is_dated else None for n in before}
    pages = ([*map(str, page if is_rising else reversed(page))] for page in (before, now))

    assert vanished(*pages, times) == []
