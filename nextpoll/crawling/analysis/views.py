"""Three ways to see a sample's pages: by their counts, their words and their attributes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from nextpoll.arrays import Floats, Ints
from nextpoll.crawling.analysis.sample import FEATURES, Sample
from nextpoll.stopwords import STOPWORDS

_TEXTS = ("title", "keywords", "description")
_TOPICS = 50
_MAX_TERMS = 20_000


@dataclass(frozen=True)
class Views:
    """A sample as arrays, with a row per page and no columns where the pages do not differ."""

    sample: Sample
    attributes: list[str]
    seed: int

    @cached_property
    def labels(self) -> dict[str, pl.Series]:
        return {name: self.sample.labels(name) for name in self.attributes}

    @cached_property
    def codes(self) -> Ints:
        """The attributes' values, numbered. Having none is a value too."""
        columns = [values.rank("dense").fill_null(0).to_numpy() for values in self.labels.values()]
        return np.array(columns, dtype=np.int64).reshape(-1, self.sample.pages.height).T

    @cached_property
    def counts(self) -> Floats:
        """The logarithms of the counts, which are heavy-tailed, scaled from 0 to 1."""
        logs: Floats = np.log1p(self.sample.pages.select(FEATURES).to_numpy().astype(float))
        spread = np.ptp(logs, axis=0)
        # Only a count that varies tenfold fills the range: 8 tags against 9 is no great divide.
        return np.asarray(
            ((logs - logs.min(axis=0)) / np.maximum(spread, np.log(10)))[:, spread > 0]
        )

    @cached_property
    def terms(self) -> tuple[Any, list[str]]:
        """The TF-IDF of titles, keywords and descriptions, and the term of each column."""
        parts = pl.DataFrame([self.sample.labels(name).fill_null("") for name in _TEXTS])
        vectoriser = TfidfVectorizer(
            token_pattern=r"[^\W\d_]{3,}",
            stop_words=[word for word in STOPWORDS if word.isalpha()],
            min_df=2,
            max_df=0.9,
            max_features=_MAX_TERMS,
            sublinear_tf=True,
        )
        try:
            weights = vectoriser.fit_transform(map(" ".join, parts.iter_rows()))
        except ValueError:  # No term is shared by some pages and not by all.
            return sparse.csr_matrix((parts.height, 0)), []
        return weights, list(vectoriser.get_feature_names_out())

    @cached_property
    def topics(self) -> Floats:
        """The terms reduced by latent semantic analysis, as vectors of length 1, or 0."""
        weights, _ = self.terms
        if not weights.shape[1]:
            return np.empty(weights.shape)
        _, strengths, directions = randomized_svd(weights, _TOPICS, random_state=self.seed)
        # Strong directions count for more. Short texts share few words, and would otherwise
        # cluster by single words instead of by subject.
        return np.asarray(normalize(weights @ directions.T * (strengths / strengths[0]) ** 2))

    def mixed_distances(self, rows: Ints, columns: Ints) -> Floats:
        """Compute Gower's distance, from 0 to 1, with the same weight for each view."""
        distances = np.zeros((len(rows), len(columns)))
        views = 0
        for view, metric, largest in (
            (self.codes, "hamming", 1),
            (self.counts, "cityblock", self.counts.shape[1]),
            (self.topics, "sqeuclidean", 2),  # Twice the cosine distance.
        ):
            if view.shape[1]:
                distances += np.minimum(cdist(view[rows], view[columns], metric) / largest, 1)
                views += 1
        return distances / max(views, 1)
