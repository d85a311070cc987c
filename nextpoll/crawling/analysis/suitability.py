"""Rates attributes, alone and in pairs, as ways to sort pages into groups.

A good grouping is total (each page is in a group), disjoint (in only one) and even (the groups
are of like size). Its score is the product of the three.
"""

import math
from enum import StrEnum
from itertools import combinations
from typing import Any

import polars as pl

from nextpoll.crawling.analysis.options import MIN_SHARE
from nextpoll.crawling.analysis.sample import Sample

CONSTANT_SHARE = 0.95
UNIQUE_GROUP_SIZE = 2
MAX_COMPARED = 12

_RATING = {
    "total": pl.Float64,
    "disjoint": pl.Float64,
    "even": pl.Float64,
    "groups": pl.Int64,
    "commonest": pl.String,
    "commonest_share": pl.Float64,
    "verdict": pl.String,
    "score": pl.Float64,
}


class Fitness(StrEnum):
    USABLE = "usable"
    CONSTANT = "nearly constant"
    UNIQUE = "nearly unique"
    RARE = "rare"


def rate_attributes(sample: Sample, min_share: float = MIN_SHARE) -> pl.DataFrame:
    """Rate each attribute that at least ``min_share`` of the pages carry, the best first."""
    pages = sample.pages.height
    common = sample.values.filter(
        pl.col("number").n_unique().over("attribute") / max(pages, 1) >= min_share
    )
    rows = [
        {"attribute": attribute, **_rating(values, pages, min_share)}
        for (attribute,), values in common.group_by("attribute")
    ]
    rated = pl.DataFrame(rows, {"attribute": pl.String, **_RATING})
    return rated.sort("score", "total", "attribute", descending=[True, True, False])


def usable(ratings: pl.DataFrame) -> list[str]:
    """Name the best attributes that can group pages at all."""
    return ratings.filter(verdict=Fitness.USABLE)["attribute"].head(MAX_COMPARED).to_list()


def rate_pairs(sample: Sample, attributes: list[str], min_share: float = MIN_SHARE) -> pl.DataFrame:
    """Rate the groups that two attributes form together.

    ``association`` is their normalised mutual information: 0 if independent, 1 if redundant.
    """
    values = {name: sample.values.filter(attribute=name) for name in attributes}
    rows = []
    for first, second in combinations(attributes, 2):
        both = values[first].join(values[second], "number", suffix="_second")
        if both.height:
            joint = both.select("number", value=pl.format("{} / {}", "value", "value_second"))
            apart = _entropy(both["value"]) + _entropy(both["value_second"])
            shared = 2 * (apart - _entropy(joint["value"])) / apart if apart else 0
            rating = _rating(joint, sample.pages.height, min_share)
            rows.append({"first": first, "second": second, "association": _unit(shared), **rating})
    schema = {"first": pl.String, "second": pl.String, "association": pl.Float64, **_RATING}
    return pl.DataFrame(rows, schema).sort("score", descending=True, maintain_order=True)


def _rating(values: pl.DataFrame, pages: int, min_share: float) -> dict[str, Any]:
    per_page = values["number"].unique_counts()
    groups = values["value"].value_counts().sort("count", "value", descending=[True, False])
    commonest, largest = groups.row(0)
    total = len(per_page) / pages
    disjoint = int((per_page == 1).sum()) / len(per_page)
    even = _unit(_entropy(values["value"]) / math.log(groups.height)) if groups.height > 1 else 0.0
    # A keyword that every page repeats does not make the rest of its keywords constant.
    alike = values.group_by("number").agg(pl.col("value").sort())["value"].value_counts(sort=True)
    if total < min_share:
        verdict = Fitness.RARE
    elif alike["count"][0] / len(per_page) >= CONSTANT_SHARE:
        verdict = Fitness.CONSTANT
    elif _share_in_tiny_groups(groups["count"]) > 0.5:
        verdict = Fitness.UNIQUE
    else:
        verdict = Fitness.USABLE
    return {
        "total": total,
        "disjoint": disjoint,
        "even": even,
        "groups": groups.height,
        "commonest": commonest,
        "commonest_share": largest / len(per_page),
        "verdict": verdict.value,
        "score": total * disjoint * even if verdict is Fitness.USABLE else 0.0,
    }


def _share_in_tiny_groups(sizes: pl.Series) -> float:
    return float(sizes.filter(sizes <= UNIQUE_GROUP_SIZE).sum()) / float(sizes.sum())


def _entropy(values: pl.Series) -> float:
    return values.unique_counts().sort().entropy() or 0.0


def _unit(value: float) -> float:
    """Remove the rounding error that takes 1 to 1.0000000000000002, and breaks ties."""
    return round(float(value), 12) + 0.0
