"""Reports which strategy the live poller gets, and why."""

from collections import Counter

import polars as pl

from nextpoll.reports.page import Block, Section, Table
from nextpoll.study.selection.planning import (
    HINDSIGHT,
    MIN_VALIDATION_FEEDS,
    SELECTOR,
    SELECTOR_MARGIN,
    Decision,
)
from nextpoll.times import duration

_SINGLES_SHOWN = 4


def section(decision: Decision) -> Section:
    counts = Counter(decision.plan.assigned.values()).most_common()
    uses = ", ".join(f"{name} for {count:,}" for name, count in counts)
    blocks: list[Block] = [f"The live poller will use {uses} feeds."]
    if "validation" in decision.scores["set"]:
        blocks.append(
            f"The strategy '{decision.strategy}' won on validation feeds: a third of the base "
            "feeds, on which no policy was fitted. The holdout had no say."
        )
    else:
        blocks.append(
            f"That is the default: choosing takes {MIN_VALIDATION_FEEDS} validation feeds, a third "
            "of the base feeds, and this dataset has fewer."
        )
    if SELECTOR in decision.scores["strategy"]:
        blocks.append(
            "The loss selector predicts, from the first half of a feed, which policy will have "
            f"the least delay plus {duration(decision.price)} per poll, the price that spends the "
            f"budget. It is used only if it beats the best single policy by {SELECTOR_MARGIN:.0%}."
        )
    return Section("The polling plan", [*blocks, scores_table(decision)])


def scores_table(decision: Decision) -> Table:
    sets = decision.scores.partition_by("set")
    ranked = sets[0].sort("delay_ratio", "strategy")["strategy"].to_list()
    mixed = [name for name in (SELECTOR, HINDSIGHT) if name in ranked]
    singles = [name for name in ranked if name not in mixed][:_SINGLES_SHOWN]
    table = pl.DataFrame({"strategy": list(dict.fromkeys([decision.strategy, *singles, *mixed]))})
    columns = {"strategy": "Strategy"}
    for scores in sets:
        name = scores["set"][0]
        renamed = {"delay_ratio": f"{name}_ratio", "polls_per_feed_day": f"{name}_polls"}
        own = scores.select("strategy", *renamed).rename(renamed)
        table = table.join(own, "strategy", "left", maintain_order="left")
        columns[f"{name}_ratio"] = f"Delay ratio, {name}"
        columns[f"{name}_polls"] = f"Polls per feed per day, {name}"
    ratios = {name: ".3f" for name in columns if name.endswith("_ratio")}
    caption = "The leading strategies, on each feed's later half (forward protocol)."
    return Table(table, caption, columns, ratios, [decision.strategy])
