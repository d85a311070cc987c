"""Reports the delay of single feeds, which a mean over posts hides."""

from collections.abc import Mapping

import polars as pl

from nextpoll.reports.page import Section, Table
from nextpoll.scheduling.metrics import per_feed
from nextpoll.scheduling.policy import Objective
from nextpoll.times import DAY, duration

_NAMED = 10
_SHARES = {"The quickest tenth": 0.1, "Half": 0.5, "Nine in ten": 0.9, "All": 1.0}
_ADVICE = (
    "The objective says which mean a policy makes small. "
    "The objective 'posts' gives the least delay over all posts, so it favours busy feeds. It "
    "suits those who follow the whole stream, as for news or research. The objective 'feeds' "
    "counts each feed alike, however seldom it posts. It suits those who care about every single "
    "source, as in a feed reader or a watch list."
)


def section(sums: pl.DataFrame, expected: Mapping[str, float], objective: Objective) -> Section:
    """Write the section from the reported feeds' sums under the plan."""
    timer = DAY / expected["polls_per_feed_day"] / 2
    feeds = per_feed(sums).with_columns(timer=timer)
    delays = feeds["mean_delay_seconds"]
    spread = pl.DataFrame(
        [(name, delays.quantile(share), timer) for name, share in _SHARES.items()],
        ["feeds", "mean_delay_seconds", "timer"],
        orient="row",
    )
    formats = {"mean_delay_seconds": duration, "timer": duration}
    other = "feeds" if objective == "posts" else "posts"
    return Section(
        "Delay per feed",
        [
            f"Under the plan, {expected['slower_feeds_share']:.0%} of the feeds wait longer than "
            f"the {duration(timer)} of a fixed timer. With each feed counted alike, the delay "
            f"ratio is {expected['feed_delay_ratio']:.2f}.",
            f"{_ADVICE} This study has the objective '{objective}'; to compare, repeat it with "
            f"--objective {other}.",
            Table(
                spread,
                columns={
                    "feeds": "Feeds",
                    "mean_delay_seconds": "Have a mean delay of at most",
                    "timer": "With a fixed timer",
                },
                formats=formats,
            ),
            Table(
                feeds.sort("mean_delay_seconds", "feed_id", descending=[True, False]).head(_NAMED),
                "The feeds that wait longest. The file feeds.csv has all.",
                columns={
                    "feed_id": "Feed",
                    "mean_delay_seconds": "Mean delay",
                    "timer": "With a fixed timer",
                    "posts_per_day": "Posts per day",
                    "polls_per_day": "Polls per day",
                },
                formats={**formats, "posts_per_day": ".2f", "polls_per_day": ".2f"},
            ),
        ],
    )
