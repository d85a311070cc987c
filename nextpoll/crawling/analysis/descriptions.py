"""Says in words what sets each cluster apart from the other pages."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from sklearn.metrics import adjusted_rand_score

from nextpoll.arrays import Bools
from nextpoll.crawling.analysis.clusters import NOISE, Clustering
from nextpoll.crawling.analysis.sample import FEATURES
from nextpoll.crawling.analysis.views import Views
from nextpoll.post_text import shortened

_TRAITS_OF_A_KIND = 3
_TERMS = 5
_TYPICAL_SHARE = 0.6
_TELLING_GAP = 0.25
_CANDIDATE_EXAMPLES = 200


def summarise(clusterings: Sequence[Clustering]) -> pl.DataFrame:
    """Return one row per method. ``agreement`` is the adjusted Rand index against the first."""
    rows = [
        (
            each.method,
            each.view,
            int(each.labels.max()) + 1,
            each.silhouette,
            float(np.mean(each.labels == NOISE)),
            adjusted_rand_score(clusterings[0].labels, each.labels),
            sorted(each.tried),
            [each.tried[k] for k in sorted(each.tried)],
        )
        for each in clusterings
    ]
    schema = pl.Schema(
        {"method": str, "view": str, "clusters": int}
        | dict.fromkeys(("silhouette", "noise", "agreement"), float)
        | {"tried_clusters": list[int], "tried_silhouettes": list[float]}
    )
    return pl.DataFrame(rows, schema, orient="row")


def label_pages(views: Views, clusterings: Sequence[Clustering]) -> pl.DataFrame:
    """Give each page its ``cluster`` by the first method, then by each. 0 is none."""
    labels = {each.method: each.labels + 1 for each in clusterings}
    best = next(iter(labels.values()), pl.lit(None, pl.Int64))
    return views.sample.pages.select("url", cluster=best, **labels)


def describe(views: Views, clusterings: Sequence[Clustering]) -> pl.DataFrame:
    """Describe each cluster in a row, with the page at its centre as the example."""
    rows = []
    for clustering in clusterings:
        for cluster in range(clustering.labels.max() + 1):
            inside = clustering.labels == cluster
            traits = [*_values(views, inside), *_terms(views, inside), *_counts(views, inside)]
            members = np.flatnonzero(inside)
            some = members[:: -(-len(members) // _CANDIDATE_EXAMPLES)]
            centre = some[views.mixed_distances(some, some).sum(axis=1).argmin()]
            example = views.sample.pages["url"][int(centre)]
            text = "; ".join(traits) or "nothing stands out"
            rows.append(
                (clustering.method, cluster + 1, len(members), inside.mean(), text, example)
            )
    schema = {"method": str, "cluster": int, "pages": int, "share": float}
    return pl.DataFrame(rows, {**schema, "description": str, "example": str}, orient="row")


def _values(views: Views, inside: Bools) -> list[str]:
    traits = []
    for attribute, labels in views.labels.items():
        value, count = labels.filter(inside).alias("value").value_counts(sort=True).row(0)
        share = count / inside.sum()
        gap = share - labels.eq_missing(value).to_numpy()[~inside].mean()
        if share >= _TYPICAL_SHARE and gap >= _TELLING_GAP:
            trait = f"no {attribute}" if value is None else f"{attribute} “{shortened(value)}”"
            traits.append((value is None, -gap, f"{trait} ({share:.0%})"))
    return [trait for *_, trait in sorted(traits)[:_TRAITS_OF_A_KIND]]


def _terms(views: Views, inside: Bools) -> Iterator[str]:
    weights, terms = views.terms
    if terms:
        gaps = np.asarray(weights[inside].mean(axis=0) - weights[~inside].mean(axis=0)).ravel()
        if telling := [terms[at] for at in np.argsort(-gaps)[:_TERMS] if gaps[at] > 0.02]:
            yield f"about {', '.join(telling)}"


def _counts(views: Views, inside: Bools) -> list[str]:
    traits = []
    for feature in FEATURES:
        counts = views.sample.pages[feature].to_numpy()
        here, elsewhere = np.median(counts[inside]), np.median(counts[~inside])
        ratio = (here + 1) / (elsewhere + 1)
        if not 0.5 < ratio < 2:
            amount = f"{'many' if ratio > 1 else 'few'} {feature.replace('_', ' ')}"
            traits.append((-abs(np.log(ratio)), f"{amount} ({here:,.0f} against {elsewhere:,.0f})"))
    return [trait for _, trait in sorted(traits)[:_TRAITS_OF_A_KIND]]
