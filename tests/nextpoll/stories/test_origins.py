import random

import pytest

from nextpoll.stories.origins import Member, landmarks
from tests.support.stories import EVENTS

WORDS = EVENTS["flood"].split()


def origin_of(texts, size):
    members = [Member(1, number, number, text, True) for number, text in enumerate(texts)]
    return landmarks(members, {1: size})[1].origin


@pytest.mark.parametrize(("size", "origin"), [(90, 0), (1000, 1)])
def test_a_loosely_related_post_begins_a_small_story_but_not_a_large_and_mixed_one(size, origin):
    rng = random.Random(0)
    mixed = [" ".join(rng.sample(WORDS, rng.randint(1, 8))) for _ in range(88)]

    assert origin_of(["Dresden bridge river cruise", EVENTS["flood"], *mixed], size) == origin


def test_a_large_story_of_like_posts_begins_with_its_first_though_that_says_less():
    assert origin_of([" ".join(WORDS[:7]), *[EVENTS["flood"]] * 90], 5000) == 0


def test_a_story_that_is_mostly_copies_begins_with_the_first_copy():
    strays = [f"Dresden {word}" for word in ("zoo", "opera", "trams", "hotels")]

    assert origin_of([*strays, *[EVENTS["flood"]] * 6], 5000) == 4
