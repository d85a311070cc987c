"""Clusters a sample in five ways, each with the setting that gives the best silhouette."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist, squareform
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import silhouette_score

from nextpoll.arrays import Floats, Ints
from nextpoll.crawling.analysis.views import Views

MIN_PAGES = 10
MAX_CLUSTERS = 15
# Distances take memory by the square, so clusters are found among this many pages, and each
# other page joins the cluster of the nearest of them.
FITTED_PAGES = 2000
NOISE = -1
MIXED = "mixed"

_SMALLEST_DENSE_SHARES = (0.01, 0.03, 0.08, 0.15)
_RESTARTS = 3
_MAX_ROUNDS = 50


@dataclass(frozen=True)
class Clustering:
    """One method's clusters, from 0 by falling size. ``tried`` has each k's silhouette."""

    method: str
    view: str
    labels: Ints
    silhouette: float
    tried: dict[int, float]


def cluster_pages(views: Views) -> list[Clustering]:
    """Cluster the pages by each method. Those on the mixed view lead, the best first."""
    pages = views.sample.pages.height
    if pages < MIN_PAGES:
        return []
    random = np.random.default_rng(views.seed)
    fitted = np.sort(random.permutation(pages)[:FITTED_PAGES])
    ks = range(2, min(MAX_CLUSTERS, pages // 3) + 1)
    blocks = np.array_split(np.arange(pages), -(-pages // 500))
    nearest = np.concatenate([views.mixed_distances(rows, fitted).argmin(1) for rows in blocks])
    nearest[fitted] = np.arange(len(fitted))
    distances = views.mixed_distances(fitted, fitted)
    tree = linkage(squareform(distances, checks=False), "average")
    mixed = {
        "k-medoids": (_k_medoids(distances, k, random) for k in ks),
        "agglomerative": (fcluster(tree, k, "maxclust") for k in ks),
        "density": _dense_regions(distances),
    }
    found = [
        clustering
        for method, candidates in mixed.items()
        for clustering in _best(method, MIXED, (c[nearest] for c in candidates), fitted, distances)
    ]
    found.sort(key=lambda clustering: -clustering.silhouette)
    for view, points in (("counts", views.counts), ("text", views.topics)):
        if points.shape[1]:
            distances = cdist(points[fitted], points[fitted])
            candidates = (_k_means(points, k, views.seed) for k in ks)
            found += _best(f"k-means on {view}", view, candidates, fitted, distances)
    return found


def _best(
    method: str, view: str, candidates: Iterable[Ints], fitted: Ints, distances: Floats
) -> Iterator[Clustering]:
    """Choose the best candidate that has two clusters. Noise has a silhouette of 0."""
    scored = []
    for labels in candidates:
        kept = labels[fitted] != NOISE
        k = len(np.unique(labels[fitted][kept]))
        if 2 <= k < kept.sum() and distances.any():
            among = distances if kept.all() else distances[np.ix_(kept, kept)]
            score = silhouette_score(among, labels[fitted][kept], metric="precomputed")
            scored.append((float(score * kept.mean()), k, labels))
    if scored:
        scored.sort(key=lambda each: (each[0], -each[1]))
        score, _, labels = scored[-1]
        yield Clustering(method, view, _by_size(labels), score, {k: s for s, k, _ in scored})


def _by_size(labels: Ints) -> Ints:
    names, sizes = np.unique(labels[labels != NOISE], return_counts=True)
    ranked = np.full(len(labels), NOISE)
    for rank, name in enumerate(names[np.argsort(-sizes, kind="stable")]):
        ranked[labels == name] = rank
    return ranked


def _k_means(points: Floats, k: int, seed: int) -> Ints:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Fewer distinct pages than k.
        return np.asarray(KMeans(k, n_init=_RESTARTS, random_state=seed).fit_predict(points))


def _k_medoids(distances: Floats, k: int, random: np.random.Generator) -> Ints:
    """Alternate assignment and choice of medoids, from starts that are spread as in k-means++."""
    runs = []
    for _ in range(_RESTARTS):
        medoids = [int(random.integers(len(distances)))]
        while len(medoids) < k and (gaps := distances[medoids].min(axis=0) ** 2).any():
            medoids.append(int(random.choice(len(gaps), p=gaps / gaps.sum())))
        for _ in range(_MAX_ROUNDS):
            members = distances[medoids].argmin(axis=0) == np.arange(len(medoids))[:, None]
            central = np.where(members, members @ distances, np.inf).argmin(axis=1).tolist()
            if central == medoids:
                break
            medoids = central
        runs.append(distances[medoids])
    return np.asarray(min(runs, key=lambda run: run.min(axis=0).sum()).argmin(axis=0))


def _dense_regions(distances: Floats) -> Iterator[Ints]:
    for size in sorted({max(3, round(s * len(distances))) for s in _SMALLEST_DENSE_SHARES}):
        yield HDBSCAN(size, metric="precomputed", copy=True).fit_predict(distances)
