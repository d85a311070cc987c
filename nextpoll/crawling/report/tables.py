"""The tables of the report on a web sample. Dagster's UI shows some of them too."""

import polars as pl

from nextpoll.crawling.analysis.sample import FEATURES
from nextpoll.crawling.analysis.suitability import usable
from nextpoll.post_text import shortened
from nextpoll.reports.page import Format, Table

# Below this, Kaufman and Rousseeuw speak of no substantial structure.
WEAK_SILHOUETTE = 0.25

_SHARES = ("total", "disjoint", "commonest_share", "share", "noise", "same", "chance")
_FORMATS: dict[str, Format] = {
    **dict.fromkeys((*_SHARES, "same_between_hosts", "shared_pages", "shared_hosts"), ".0%"),
    "p_value": ".3f",
    "pagerank": ".2%",
    "commonest": shortened,
}
_RATING = {
    name: name.capitalize() for name in ("verdict", "score", "total", "disjoint", "even", "groups")
}


def ratings(rated: pl.DataFrame) -> Table:
    columns = {"attribute": "Attribute", **_RATING}
    columns |= {"commonest": "Commonest value", "commonest_share": "Its share"}
    caption = "Each attribute as a way to group pages."
    return Table(rated, caption, columns, _FORMATS, usable(rated)[:1])


def pairs(rated: pl.DataFrame) -> Table:
    columns = {"first": "First", "second": "Second", **_RATING, "association": "Association"}
    caption = "Association runs from 0 (independent) to 1 (one tells all about the other)."
    return Table(rated, caption, columns, _FORMATS)


def counts(pages: pl.DataFrame) -> Table:
    shares = {"least": 0, "first_quartile": 0.25, "median": 0.5, "third_quartile": 0.75, "most": 1}
    return Table(
        pages.unpivot(FEATURES, variable_name="per_page")
        .group_by(pl.col("per_page").str.replace("_", " "), maintain_order=True)
        .agg(pl.col("value").quantile(q).cast(pl.Int64).alias(name) for name, q in shares.items())
    )


def methods(summary: pl.DataFrame) -> Table:
    columns = {"method": "Method", "view": "View", "clusters": "Clusters"}
    columns |= {"silhouette": "Silhouette", "noise": "In no cluster", "agreement": "Agreement"}
    caption = (
        "The mixed view weighs attributes, counts and text alike. Silhouettes compare only within "
        f"a view, and under {WEAK_SILHOUETTE} there is little structure. Agreement is the adjusted "
        "Rand index against the first row."
    )
    return Table(summary, caption, columns, _FORMATS, [summary["method"][0]])


def clusters(described: pl.DataFrame, method: str) -> Table:
    columns = {"cluster": "Cluster", "pages": "Pages", "share": "Share"}
    columns |= {"description": "What sets it apart", "example": "Typical page"}
    return Table(described.filter(method=method), f"Method: {method}.", columns, _FORMATS)


def top_pages(nodes: pl.DataFrame) -> Table:
    top = nodes.sort("pagerank", "url", descending=[True, False]).head(10)
    columns = {"url": "Page", "title": "Title", "pagerank": "PageRank", "in_degree": "In-links"}
    return Table(top, "The pages with the highest PageRank.", columns, _FORMATS)


def homophily(tested: pl.DataFrame) -> Table:
    columns = {"attribute": "Attribute", "links": "Links", "same": "Same value"}
    columns |= {"chance": "By chance", "p_value": "p", "same_between_hosts": "Same, between hosts"}
    caption = "Links between sampled pages that both have the attribute."
    return Table(tested, caption, columns, _FORMATS)


def other_samples(summary: pl.DataFrame) -> Table:
    columns = {"crawl": "Crawl", "strategy": "Strategy", "pages": "Pages"}
    columns |= {"shared_pages": "Pages in both", "shared_hosts": "Hosts in both"}
    columns |= {"mean_distance": "Mean distance", "beyond_chance": "Differences beyond chance"}
    caption = "Other samples, against this one. Shares are of the two samples' union."
    return Table(summary, caption, columns, _FORMATS)
