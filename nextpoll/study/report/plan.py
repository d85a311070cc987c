"""Reports which strategy the live poller gets, and why."""

from collections import Counter

import polars as pl

from nextpoll.reports.page import Block, Section, Table, Terms
from nextpoll.scheduling.metrics import RATIOS
from nextpoll.scheduling.policy import Objective
from nextpoll.study.selection.planning import (
    HINDSIGHT,
    MIN_VALIDATION_FEEDS,
    SELECTOR,
    SELECTOR_MARGIN,
    Decision,
)
from nextpoll.times import duration

_TITLE = "How the policy was chosen"
_SHOWN = 5


def section(decision: Decision, objective: Objective) -> Section:
    counts = Counter(decision.plan.assigned.values()).most_common()
    uses = ", ".join(f"{name} for {count:,}" for name, count in counts)
    blocks: list[Block] = [
        f"The plan, which the poller follows while this study is live, has {uses} feeds."
    ]
    if "validation" not in decision.scores["set"]:
        default = (
            f"That is the default: choosing takes {MIN_VALIDATION_FEEDS} validation feeds, a third "
            "of the base feeds, and this dataset has fewer."
        )
        return Section(_TITLE, [*blocks, default])
    terms = {
        "Validation feeds": "a third of the base feeds, on which no policy was fitted. The "
        "candidate with the least delay ratio on their later halves wins, if it keeps to the "
        "budget. The held-out feeds have no say."
    }
    if SELECTOR in decision.scores["strategy"]:
        terms["Loss selector"] = (
            "a model that picks a policy for each feed from the feed's first half. It seeks the "
            f"least delay plus {duration(decision.price)} per poll, the price that spends the "
            f"budget, and must beat the best single policy by {SELECTOR_MARGIN:.0%}."
        )
    return Section(_TITLE, [*blocks, Terms(terms), scores_table(decision, objective)])


def scores_table(decision: Decision, objective: Objective) -> Table:
    """Show the leading candidates against the chosen one, on the feeds that decided.

    Their own ratios are of other feeds and another period than the answer's, and are left out.
    """
    scores = decision.scores.partition_by("set")[0].filter(pl.col("strategy") != HINDSIGHT)
    ratio, strategy = pl.col(RATIOS[objective]), pl.col("strategy")
    chosen = strategy == decision.strategy
    ranked = scores.with_columns(behind=ratio / ratio.filter(chosen).first() - 1)
    ranked = ranked.sort(~chosen, ratio, strategy)
    return Table(
        ranked.filter((pl.int_range(pl.len()) < _SHOWN) | (strategy == SELECTOR)),
        f"The leading candidates on the {scores['set'][0]} feeds.",
        {
            "strategy": "Candidate",
            "behind": "Delay ratio against the chosen one",
            "polls_per_feed_day": "Polls per feed per day",
        },
        {"behind": lambda share: f"{share:+.1%}" if share else "the same"},
        [decision.strategy],
    )
