"""Ranks the links not yet fetched by how likely they are to lead to a relevant page."""

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack
from scipy.sparse.linalg import lsqr

from nextpoll.arrays import Bools, Floats, Ints
from nextpoll.focus.graph import GraphView
from nextpoll.focus.rows import row_of_each_entry

# Of the five signs in ``ranked_links``, in that order. Chosen on the benchmark's tuning topics.
_WEIGHTS = (1.0, 0.2, 0.5, 2.5, 0.15)
# Keeps one faint witness from counting as much as many strong ones.
_DOUBT = 0.3


def ranked_links(
    graph: GraphView, probabilities: Floats, relevant: Bools, seeds: list[int], tunnel: int
) -> Ints:
    """Rank the numbers of the URLs within ``tunnel`` irrelevant pages of a relevant one."""
    links = graph.links
    size = links.shape[1]
    sources, targets = row_of_each_entry(links), links.indices
    # A link from a short page says more than one from an index of everything.
    weights = 1 / np.sqrt(np.diff(links.indptr)[sources])
    closeness = _closeness(graph, relevant, seeds, tunnel)
    signs = (
        _mean_by(targets, probabilities[sources], weights, size),
        np.log1p(np.bincount(targets, probabilities[sources], size)),
        _neighbours_in_lists(graph, probabilities, sources),
        _likeness(graph, probabilities),
        closeness,
    )
    candidates = np.flatnonzero(closeness)
    scores = sum(weight * sign[candidates] for weight, sign in zip(_WEIGHTS, signs, strict=True))
    return candidates[np.argsort(-scores, kind="stable")]


def _mean_by(groups: Ints, values: Floats, weights: Floats, size: int) -> Floats:
    total = np.bincount(groups, weights * values, size)
    return np.asarray(total / (np.bincount(groups, weights, size) + _DOUBT))


def _closeness(graph: GraphView, relevant: Bools, seeds: list[int], tunnel: int) -> Floats:
    """Score one over the number of links from a relevant page, and 0 beyond the tunnel."""
    closeness = np.zeros(graph.links.shape[1])
    reached = relevant
    for hops in range(1, tunnel + 2):
        fresh = (reached @ graph.links > 0) & (closeness == 0)
        closeness[fresh] = 1 / hops
        reached = fresh[graph.pages]
        # Irrelevant seeds start a tunnel too: the relevant ones may all be dead ends.
        reached[seeds] |= hops == 1
        if not reached.any():
            break
    return closeness


def _neighbours_in_lists(graph: GraphView, probabilities: Floats, sources: Ints) -> Floats:
    """Score each link by the nearest fetched ones before and after it, where it is listed."""
    targets = graph.links.indices
    size = graph.links.shape[1]
    by_url = np.full(size, np.nan)
    by_url[graph.pages] = probabilities
    values = by_url[targets]
    fetched = ~np.isnan(values)
    here = np.arange(len(targets))
    before = np.maximum.accumulate(np.where(fetched, here, 0))
    after = np.minimum.accumulate(np.where(fetched, here, len(here) - 1)[::-1])[::-1]
    here, nearest = np.tile(here, 2), np.concatenate([before, after])
    usable = ~fetched[here] & fetched[nearest] & (sources[nearest] == sources[here])
    here, nearest = here[usable], nearest[usable]
    return _mean_by(targets[here], values[nearest], 1 / np.sqrt(np.abs(nearest - here)), size)


def _likeness(graph: GraphView, probabilities: Floats) -> Floats:
    """Score by a ridge regression on what shows before a fetch: URL, anchor text and lists."""
    parts = [_unit_tf_idf(part) for part in (graph.addresses, graph.anchors, graph.lists)]
    features = hstack(parts, format="csr")
    features = features[:, np.unique(features[graph.pages].indices)]
    # No intercept: most fetched pages are relevant, and a link that is like none of them is not.
    coefficients = lsqr(features[graph.pages], probabilities - 0.1, damp=1, iter_lim=15)[0]
    return np.asarray(features @ coefficients)


def _unit_tf_idf(matrix: csr_array) -> csr_array:
    rarity = np.log((matrix.shape[0] + 1) / (matrix.sum(axis=0) + 1))
    weighted = matrix @ diags_array(rarity)
    return diags_array(1 / np.sqrt(weighted.power(2).sum(axis=1) + 1e-9)) @ weighted
