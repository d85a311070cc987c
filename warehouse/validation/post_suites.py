"""States what a snapshot of posts must be like for a study, and what it should be like."""

from datetime import UTC, datetime
from typing import Any

import polars as pl

from nextpoll.study.quality import day_measures, feed_measures, post_measures
from nextpoll.times import HOUR
from warehouse.validation.expectations import Finding, Rule, validate

_CLOCK_SKEW_SECONDS = HOUR // 4
_EARLIEST = int(datetime(1990, 1, 1, tzinfo=UTC).timestamp())
_REFREEZE = "The snapshot is damaged: materialize 'posts' again."
_NOT_NULL = "ExpectColumnValuesToNotBeNull"


def _between(column: str, **limits: Any) -> dict[str, Any]:
    arguments = {"column": column, **limits}
    return {"expectation": "ExpectColumnValuesToBeBetween", "arguments": arguments}


_POST_RULES = [
    Rule(
        "posts_have_times",
        _NOT_NULL,
        {"column": "time"},
        holds="Every post has a time.",
        fault=f"{{count}} of {{total}} posts have no time. {_REFREEZE}",
        blocking=True,
    ),
    Rule(
        "posts_are_unique",
        "ExpectColumnValuesToBeUnique",
        {"column": "identity"},
        holds="No id occurs twice in a feed.",
        fault=f"{{count}} of {{total}} posts share their feed and id. {_REFREEZE}",
        blocking=True,
    ),
    Rule(
        "posts_are_in_order",
        **_between("gap_seconds", min_value=0),
        holds="Each feed's posts are in order of time.",
        fault=f"{{count}} of {{total}} posts are out of order. {_REFREEZE}",
        blocking=True,
    ),
    Rule(
        "most_dates_are_past",
        **_between("seconds_ahead", max_value=_CLOCK_SKEW_SECONDS, mostly=0.5),
        holds="Most dated posts were published before they were first seen.",
        fault="{count} of {total} posts are dated in the future, too many to study. Check the time "
        "column and --date-format, and import the file under a new --name.",
        blocking=True,
    ),
    Rule(
        "no_future_dates",
        **_between("seconds_ahead", max_value=_CLOCK_SKEW_SECONDS),
        holds="No post is dated in the future.",
        fault="{count} of {total} posts are dated in the future. They count from when they were "
        "first seen; check --timezone and --date-format.",
    ),
    Rule(
        "no_placeholder_dates",
        **_between("published_at", min_value=_EARLIEST),
        holds="No post is dated before 1990.",
        fault="{count} of {total} posts are dated before 1990, which usually stands for an unknown "
        "date. The long gaps after them distort their feeds' rates.",
    ),
    Rule(
        "no_undated_posts",
        _NOT_NULL,
        {"column": "published_at"},
        holds="Every post has a date.",
        fault="{count} of {total} posts have no date. They count from when they were first seen, "
        "so their delays look too short.",
    ),
    Rule(
        "no_duplicates",
        "ExpectColumnValuesToBeInSet",
        {"column": "duplicate", "value_set": [False]},
        holds="No post is stored under two ids.",
        fault="{count} of {total} posts repeat another's feed, time and text under a different id, "
        "which makes their feeds look busier. Check for exports that overlap.",
    ),
]
_FEED_RULES = [
    Rule(
        "no_fetch_time_stamps",
        **_between("fetch_time_share", max_value=0.5),
        holds="No feed seems stamped with the time of fetching.",
        fault="{count} of {total} feeds seem stamped with the time of fetching, or publish in "
        "batches. If stamped, a study learns the collector's rhythm instead of theirs.",
    ),
    Rule(
        "no_dates_without_times",
        **_between("midnight_share", max_value=0.9),
        holds="Feeds give the time of day.",
        fault="{count} of {total} feeds give dates without a time of day, so their delays mean "
        "little below a day.",
    ),
]
_DAY_RULES = [
    Rule(
        "no_silent_days",
        # Posts come in bursts, so a quieter dataset has empty weekends and holidays by chance.
        **_between("missing_posts", max_value=20),
        holds="There is no unexpected day on which every feed is silent.",
        fault="On {count} of {total} days every feed is silent, though the days around are busy. "
        "If collection was down then, study a period without them.",
    ),
]
SNAPSHOT_RULES = [*_POST_RULES, *_FEED_RULES, *_DAY_RULES]


def validate_snapshot(posts: pl.DataFrame) -> list[Finding]:
    published = pl.from_epoch("published_at").dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    shown = [pl.col("feed_id", "post_id"), published]
    return [
        *validate("posts", post_measures(posts), _POST_RULES, shown),
        *validate("feeds", feed_measures(posts), _FEED_RULES, ["feed_id"]),
        *validate("days", day_measures(posts), _DAY_RULES, ["day"]),
    ]


def findings_table(findings: list[Finding]) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "check": finding.rule.name,
            "blocking": finding.rule.blocking,
            "passed": finding.passed,
            "message": finding.message,
            "examples": finding.first_examples,
            "share": finding.count / max(finding.total, 1),
        }
        for finding in findings
    )


def finding_records(findings: list[Finding]) -> list[dict[str, Any]]:
    """Return the findings as plain values, from which a later study restores them."""
    return [
        {
            "counts": [finding.passed, finding.count, finding.total],
            "examples": finding.examples.cast(pl.String).to_dict(as_series=False),
        }
        for finding in findings
    ]


def restored_findings(records: list[dict[str, Any]]) -> list[Finding]:
    return [
        Finding(rule, *record["counts"], examples=pl.DataFrame(record["examples"]))  # type: ignore[misc]
        for rule, record in zip(SNAPSHOT_RULES, records, strict=True)
    ]
