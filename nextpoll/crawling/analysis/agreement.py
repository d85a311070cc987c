"""How far two samples agree."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from scipy.stats import ks_2samp

from nextpoll.crawling.analysis.sample import FEATURES, Sample
from nextpoll.crawling.analysis.suitability import rate_attributes, usable

_DRAWS = 100


def compare(first: Sample, second: Sample, attributes: Sequence[str], seed: int) -> pl.DataFrame:
    """Compare two samples in each attribute and count, by a distance from 0 (alike) to 1.

    For an attribute it is total variation: the share of pages that would have to change their
    value, where having none is a value. For a count it is the Kolmogorov-Smirnov statistic.
    ``by_chance`` is the distance that two uniform samples of one web stay under 95 times in 100.
    """
    random = np.random.default_rng(seed)
    sizes = first.pages.height, second.pages.height
    rows = []
    for attribute in attributes:
        labels = pl.concat([first.labels(attribute), second.labels(attribute)])
        codes = labels.rank("dense").fill_null(0).to_numpy()
        pooled = np.bincount(codes)
        observed = np.bincount(codes[: sizes[0]], minlength=len(pooled))
        splits = np.vstack([observed, random.multivariate_hypergeometric(pooled, sizes[0], _DRAWS)])
        distances = np.abs(splits / sizes[0] - (pooled - splits) / sizes[1]).sum(axis=1) / 2
        rows.append((attribute, "attribute", distances[0], np.quantile(distances[1:], 0.95)))
    critical = min(1.0, 1.358 * np.sqrt(sum(sizes) / np.prod(sizes)))
    for feature in FEATURES:
        with np.errstate(all="ignore"):  # From the p-value, which is not used.
            test = ks_2samp(first.pages[feature], second.pages[feature], method="asymp")
        rows.append((feature, "count", test.statistic, critical))
    schema = {"name": str, "kind": str, "distance": float, "by_chance": float}
    return pl.DataFrame(rows, schema, orient="row").with_columns(pl.selectors.float().round(12))


def compare_with_others(
    sample: Sample, others: Mapping[tuple[str, str], Sample], attributes: Sequence[str], seed: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return a summary row for each of ``others``, and all their distances."""
    rows, details = [], []
    for (crawl, strategy), other in others.items():
        # An attribute that is constant here and varies there is the largest difference of all.
        both = dict.fromkeys([*attributes, *usable(rate_attributes(other))])
        distances = compare(sample, other, list(both), seed)
        beyond = (distances["distance"] > distances["by_chance"]).sum()
        details.append(distances.with_columns(crawl=pl.lit(crawl)))
        rows.append(
            {
                "crawl": crawl,
                "strategy": strategy,
                "pages": other.pages.height,
                "shared_pages": overlap(sample, other, "url"),
                "shared_hosts": overlap(sample, other, "host"),
                "mean_distance": distances["distance"].mean(),
                "beyond_chance": f"{beyond} of {distances.height}",
            }
        )
    return pl.DataFrame(rows), pl.concat(details or [pl.DataFrame(schema={"crawl": str})])


def overlap(first: Sample, second: Sample, column: str) -> float:
    """Return the Jaccard similarity of the samples' ``url`` or ``host``."""
    ours, theirs = set(first.pages[column]), set(second.pages[column])
    return len(ours & theirs) / len(ours | theirs)
