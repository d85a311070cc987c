import polars as pl
import pytest

from nextpoll.study.misdated import without_strays
from nextpoll.times import DAY

FUTURE = 1000 * DAY


@pytest.mark.parametrize(
    ("rows", "kept"),
    [
        ([(0, 0), (FUTURE, 9 * DAY)], 1),
        ([(0, 0), (FUTURE, DAY)], 2),
        ([(0, 0), (FUTURE, 5 * DAY), (9 * DAY, 9 * DAY)], 3),
        ([(0, 0), (None, 9 * DAY)], 2),
        ([(FUTURE, 0), (FUTURE, 9 * DAY)], 2),
    ],
)
def test_only_a_misdated_post_seen_long_after_all_others_is_left_out(rows, kept):
    posts = pl.DataFrame(rows, ["published_at", "time"], orient="row")
    warnings = []

    assert without_strays(posts, warnings.append).equals(posts.head(kept))
    assert len(warnings) == len(rows) - kept
