"""The shape of a crawl's link graph, and whether linked pages resemble each other."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, connected_components

from nextpoll.arrays import Floats, Ints
from nextpoll.crawling.analysis.sample import Sample

DAMPING = 0.85
SHUFFLES = 199
_MAX_TESTED_LINKS = 50_000


def links_among(nodes: pl.DataFrame, links: pl.DataFrame) -> pl.DataFrame:
    """Return the ``source`` and ``target`` of the links whose target is a page of the crawl."""
    edges = links.select(source="source_number", target="target_number")
    return edges.filter(pl.all_horizontal(pl.all().is_in(nodes["number"].implode())))


def measure_nodes(nodes: pl.DataFrame, edges: pl.DataFrame) -> pl.DataFrame:
    """Add degrees, PageRank and the part of the bow tie (Broder et al., 2000) to ``nodes``.

    ``edges`` has each link once, as the ``source`` and ``target`` nodes' ``number``.
    """
    count = nodes.height
    sources, targets = _positions(nodes, edges)
    links = sparse.csr_array((np.ones(len(sources)), (sources, targets)), shape=(count, count))
    return nodes.with_columns(
        in_degree=np.bincount(targets, minlength=count),
        out_degree=np.bincount(sources, minlength=count),
        pagerank=_pagerank(links),
        part=_bow_tie(links),
    )


def homophily(
    sample: Sample, edges: pl.DataFrame, attributes: Sequence[str], seed: int
) -> pl.DataFrame:
    """Measure how often linked pages share a value, and how often they would by chance.

    Chance is the same graph with the values shuffled among the pages that have one. Pages of
    one host mostly share a template, so links between hosts are also counted alone.
    """
    random = np.random.default_rng(seed)
    ends = np.array(_positions(sample.pages, edges))
    ends = ends[:, random.permutation(ends.shape[1])[:_MAX_TESTED_LINKS]]
    hosts = sample.pages["host"].rank("dense").to_numpy()
    rows = []
    for attribute in attributes:
        codes = sample.labels(attribute).rank("dense").fill_null(0).to_numpy()
        sources, targets = ends[:, (codes[ends] > 0).all(axis=0)]
        if not len(sources):
            continue
        same = codes[sources] == codes[targets]
        shuffled, by_chance = codes.copy(), np.empty(SHUFFLES)
        for shuffle in range(SHUFFLES):
            shuffled[codes > 0] = random.permutation(codes[codes > 0])
            by_chance[shuffle] = np.mean(shuffled[sources] == shuffled[targets])
        p_value = (1 + np.sum(by_chance >= same.mean())) / (SHUFFLES + 1)
        across = same[hosts[sources] != hosts[targets]]
        between_hosts = across.mean() if len(across) else None
        rows.append((attribute, len(same), same.mean(), by_chance.mean(), p_value, between_hosts))
    shares = dict.fromkeys(("same", "chance", "p_value", "same_between_hosts"), float)
    return pl.DataFrame(rows, {"attribute": str, "links": int, **shares}, orient="row")


def _positions(nodes: pl.DataFrame, edges: pl.DataFrame) -> tuple[Ints, Ints]:
    """Find the rows in ``nodes`` of both ends of each link that stays among them."""
    numbers, rows = nodes["number"], pl.int_range(nodes.height, eager=True)
    among = edges.select(
        pl.col("source", "target").replace_strict(
            numbers, rows, default=None, return_dtype=pl.Int64
        )
    ).drop_nulls()
    return among["source"].to_numpy(), among["target"].to_numpy()


def _pagerank(links: sparse.csr_array) -> Floats:
    """Compute PageRank. A page without links passes its rank to all pages alike."""
    count = links.shape[0]
    out_degree = np.maximum(links.sum(axis=1), 1)
    rank: Floats = np.full(count, 1 / count)
    while True:  # Each round shrinks the error by DAMPING at least.
        passed = DAMPING * (links.T @ (rank / out_degree))
        previous, rank = rank, passed + (1 - passed.sum()) / count
        if np.abs(rank - previous).sum() < 1e-9:
            return rank


def _bow_tie(links: sparse.csr_array) -> pl.Series:
    _, components = connected_components(links, connection="strong")
    core = np.flatnonzero(components == np.bincount(components).argmax())
    parts = np.full(links.shape[0], "rest")
    if len(core) > 1:
        parts[breadth_first_order(links, core[0], return_predecessors=False)] = "out"
        parts[breadth_first_order(links.T, core[0], return_predecessors=False)] = "in"
        parts[core] = "core"
    return pl.Series(parts)
