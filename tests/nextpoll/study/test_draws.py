import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpoll.errors import NextpollError
from nextpoll.study.cohort import Study, StudySettings
from nextpoll.study.comparing import paired
from nextpoll.study.draws import Draws
from nextpoll.study.setting_up import tagged_posts
from tests.support.histories import generated_posts

POSTS = generated_posts(12, 50).rename({"published_at": "time"})
IDS = POSTS["feed_id"].unique().sort().to_list()


@given(st.permutations(IDS), st.integers(0, 99), st.none() | st.integers(1, 12))
def test_renamed_feeds_take_part_as_they_did(names, seed, sample_size):
    settings = StudySettings(seed=seed, sample_size=sample_size)
    renamed = dict(zip(IDS, names, strict=True))
    places = Draws(seed).carried(IDS)["places"]
    carried = {"seed": seed, "places": {renamed[each]: places[each] for each in IDS}}

    first = Study.of(POSTS, settings)
    posts = POSTS.with_columns(pl.col("feed_id").replace(renamed))
    second = Study.of(posts, settings, Draws.of(seed, carried, IDS))

    assert second.frame().equals(first.frame().with_columns(pl.col("feed_id").replace(renamed)))
    assert second.validation_ids == [renamed[each] for each in first.validation_ids]
    assert Draws.of(seed + 1, carried, IDS) == Draws(seed + 1)
    assert Draws.of(seed, carried, [*IDS, "new"]) == Draws(seed)


def test_pairs_cancel_what_the_feeds_have_in_common():
    first = pl.DataFrame({"feed_id": IDS, "total_delay_seconds": range(1000, 13_000, 1000)})
    sums = dict.fromkeys(("finding_polls", "requests", "stale_seconds", "age_integral"), 10)
    first = first.with_columns(posts=10, lost_posts=0, watched_seconds=86_400, **sums)
    slower = first.with_columns(pl.col("total_delay_seconds") + 50).reverse().head(8)

    found = paired(first, slower)

    assert found["feeds"] == 8
    delays = [found[f"mean_delay_seconds{end}"] for end in ("_low", "", "_high")]
    assert delays == pytest.approx([5, 5, 5])
    assert paired(first, slower.head(1)) is None


def test_tags_choose_feeds_whatever_their_case():
    known = {"News": ["feed1"], "sport": ["feed2"]}

    assert set(POSTS.filter(tagged_posts(POSTS, ["tag:news"], known))["feed_id"]) == {"feed1"}
    assert tagged_posts(POSTS, [], known).all()
    with pytest.raises(NextpollError, match="Choose from News, sport"):
        tagged_posts(POSTS, ["art"], known)
