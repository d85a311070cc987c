import hashlib
import random
from collections import Counter

import pytest
from pydantic import ValidationError

from nextpoll.settings import GroupingSettings, PublishedSettings, Weights
from nextpoll.stories.grouper import FORMAT, Grouper
from nextpoll.stories.measures import best_match_f1, edge_accuracy
from nextpoll.stories.outline import Outline
from nextpoll.stories.pool import DTYPES, MAX_SUMMARY
from nextpoll.stories.stream import StreamPost, place
from nextpoll.times import DAY, HOUR
from tests.support.stories import NothingEarlier, group_posts, made_up_stream


def grouped(*posts, **settings):
    """Posts are texts or fields. They are a minute apart, and their ids are their positions."""
    fields = [{"text": post} if isinstance(post, str) else post for post in posts]
    stream = [
        StreamPost(**{"post_id": str(number), "at": 60 * number, "text": "", **post})
        for number, post in enumerate(fields, 1)
    ]
    return group_posts(stream, GroupingSettings(**settings))


def edges(nodes):
    return [(node.parent, node.reason) for node in nodes]


def test_events_are_told_apart_and_from_unrelated_posts():
    posts, events = made_up_stream(1500, replies=0)

    assert best_match_f1([node.story for node in group_posts(posts)], events, strict=True) > 0.97


@pytest.mark.parametrize(
    "texts",
    [
        (
            "Floods in Dresden as the Elbe keeps rising",
            "The union calls a strike at the airport in Frankfurt",
            "Dresden flooding: Elbe bridges are closed",
            "Frankfurt airport strikes ground all flights",
        ),
        (
            "Das Hochwasser der Elbe erreicht die Brücken in Dresden",
            "Die Gewerkschaft ruft in München zu einem Streik am Flughafen auf",
            "Elbehochwasser: In Dresden ist eine Brücke gesperrt",
            "Streiks am Flughafen Muenchen: Das ist zu beachten",
        ),
        (
            "四川雅安发生七级地震",
            "北京首都机场航班大面积延误",
            "雅安地震救援队抵达四川灾区",
            "大雾导致首都机场航班取消",
        ),
    ],
    ids=["English", "German", "Chinese"],
)
def test_two_events_in_each_language(texts):
    assert [node.parent for node in grouped(*texts)] == [None, None, 1, 2]


def test_each_edge_says_why():
    nodes = grouped(
        {"text": "Volcano erupts near Grindavik lava reaches road", "url": "https://a.is/v"},
        "RT @news: Volcano erupts near Grindavik, lava reaches road",
        "Unbelievable http://www.a.is/v/?utm_source=feed",
        "Lava from the Grindavik volcano cuts power",
        {"text": "Cooking pasta", "reply_to": "4"},
        {"repost_of": "1"},
        {"text": "Chess olympiad", "repost_of": "absent"},
        {"text": "Marvellous", "repost_of": "absent"},
        {"post_id": "5", "text": "Cooking pasta", "feed_key": 2},
        {"post_id": "5", "text": "Another feed numbers its own posts", "feed_key": 3},
        {"text": "Agreed", "reply_to": "5", "feed_key": 3},
    )

    assert edges(nodes) == [
        *[(None, None), (1, "same text"), (1, "same link"), (1, "similar"), (4, "reply")],
        *[(1, "repost"), (None, None), (7, "same original"), (5, "repeat")],
        *[(None, None), (10, "reply")],
    ]


def test_a_parent_that_comes_late_takes_its_place_above_its_reply():
    nodes = grouped(
        {"text": "Grindavik volcano lava wow", "reply_to": "3"},
        {"text": "Stay safe", "reply_to": "1"},
        "Grindavik volcano lava reaches the road",
    )

    assert edges(nodes) == [(3, "reply"), (1, "reply"), (None, None)]
    assert len({node.story for node in nodes}) == 1


def test_posts_that_answer_each_other_or_themselves_still_make_trees():
    nodes = grouped({"reply_to": "2"}, {"reply_to": "1"}, {"reply_to": "3"})

    assert edges(nodes) == [(None, None), (1, "reply"), (None, None)]


def test_two_stories_merge_once_posts_show_them_to_be_one():
    apart = ["Grindavik volcano erupts", "Iceland lava evacuation"]
    together = [
        f"Grindavik volcano erupts Iceland lava evacuation {word}" for word in ("north", "south")
    ]

    assert len({node.story for node in grouped(*apart)}) == 2
    assert edges(grouped(*apart, *together))[:2] == [(None, None), (1, "merged")]


def test_the_same_words_months_later_are_another_story():
    text = "Storm closes the harbour in Hamburg"

    assert edges(grouped(text, {"text": text, "at": 90 * DAY}))[1] == (None, None)


def test_strictness_makes_stories_narrower():
    texts = "Hamburg harbour storm damage", "Hamburg harbour festival opens"

    assert [grouped(*texts, strictness=each)[1].parent for each in (1, 3)] == [1, None]


def test_the_published_method_follows_its_formulas():
    """Against a plain reading of them: every story and every post is scored."""
    rng, settings = random.Random(1), PublishedSettings(threshold=0.3)
    kinds = {"words": "word{}", "urls": "http://a.org/{}", "hashtags": "#tag{}"}
    posts, sets, stories, parents = [], [], [], []
    for number in range(200):
        own = {
            kind: {
                form.format(rng.randrange(90)) for _ in range(rng.randrange(3) + (kind == "words"))
            }
            for kind, form in kinds.items()
        }
        at = 1000 * number + rng.randrange(900)
        posts.append(StreamPost(str(number), at, " ".join(sorted(set().union(*own.values())))))
        sets.append(own)

        def closeness(other_at, at=at):
            return 1 / (abs(at - other_at) / HOUR + 1)

        def story_score(members, own=own):
            weights = settings.story_weights
            overlap = sum(
                getattr(weights, kind)
                * len(own[kind] & set().union(*(sets[each][kind] for each in members)))
                for kind in kinds
            )
            mean_at = sum(posts[each].at for each in members) / len(members)
            return overlap and overlap + weights.time * closeness(mean_at)

        def post_score(other, own=own):
            weights = settings.parent_weights
            return weights.time * closeness(posts[other].at) + sum(
                getattr(weights, kind) * len(own[kind] & sets[other][kind]) / (len(own[kind]) or 1)
                for kind in kinds
            )

        best = max(stories, key=story_score, default=None)
        if best and story_score(best) > settings.threshold:
            parents.append(max(best, key=post_score) + 1)
            best.append(number)
        else:
            parents.append(None)
            stories.append([number])

    nodes = group_posts(
        posts, GroupingSettings(method="published", mode="full", published=settings)
    )
    assert [node.parent for node in nodes] == parents
    assert 10 < len(stories) < 150


def test_the_published_method_weighs_a_reference_but_need_not_follow_it():
    posts = "Volcano erupts", {"text": "Wow", "repost_of": "1"}
    deaf = PublishedSettings(threshold=0.9)

    assert edges(grouped(*posts, method="published"))[1] == (1, "repost")
    assert edges(grouped(*posts, method="published", published=deaf))[1] == (None, None)


def test_weights_must_sum_to_one():
    with pytest.raises(ValidationError, match="sum to 1"):
        Weights(time=1, words=1, urls=0, hashtags=0, references=0)


@pytest.mark.parametrize("method", ["adaptive", "published"])
def test_the_three_modes(method):
    posts, _ = made_up_stream(2000, replies=0)

    def run(mode):
        settings = GroupingSettings(method=method, mode=mode, pool_size=50, bundle_limit=100)
        forest = place(Grouper(settings), posts, NothingEarlier()).forest
        return [node.parent for node in forest.nodes.values()], forest.stories.values()

    (full, all_stories), (partial, pooled), (_, limited) = map(
        run, ("full", "partial", "bundle-limit")
    )
    assert all(story.live for story in all_stories)
    assert sum(story.live for story in pooled) <= 50 < len(pooled)
    assert edge_accuracy(partial, full) > 0.9
    assert max(story.size for story in limited) == 100 < max(story.size for story in pooled)


def test_a_story_with_ever_new_words_stays_within_its_bounds():
    posts = [
        StreamPost(str(n), n, f"#ElbeFlood Dresden river sandbags {n}a {n}b {n}c {n}d {n}e")
        for n in range(12_000)
    ]
    grouper = Grouper(GroupingSettings(pool_size=5))
    forest = place(grouper, posts, NothingEarlier()).forest

    assert [(story.size, story.live) for story in forest.stories.values()] == [(12_000, True)]
    assert grouper.pool.clock[0]["entries"] <= MAX_SUMMARY


@pytest.mark.parametrize("seed", range(4))
def test_any_web_of_replies_gives_one_tree_per_story_with_the_true_parents(seed):
    posts, _ = made_up_stream(400, seed, replies=0.5)
    nodes = group_posts(posts)

    for story, size in Counter(node.story for node in nodes).items():
        assert len(list(Outline(node for node in nodes if node.story == story).walk())) == size
    stated = {number: int(post.reply_to[1:]) for number, post in enumerate(posts) if post.reply_to}
    for number, parent in stated.items():
        above = [parent]
        while above[-1] in stated and above[-1] not in above[:-1]:
            above.append(stated[above[-1]])
        if 0 <= parent < len(posts) and number not in above:
            assert (nodes[number].parent, nodes[number].reason) == (parent + 1, "reply")


def test_the_layout_of_a_checkpoint_does_not_change_under_its_format():
    layout = hashlib.sha256(repr([dtype.descr for dtype in DTYPES]).encode()).hexdigest()[:12]

    assert (FORMAT, layout) == (1, "32ecf43d69e5"), (
        "Raise FORMAT in grouper.py, and renew both here."
    )
