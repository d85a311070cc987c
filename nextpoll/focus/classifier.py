"""Learns from a few dozen labels: a Gaussian process, with and without one decisive term.

Many topics nearly follow a rule: "below this chapter", "in this list", "says this word". Each
term that could be such a rule is tried as one extra regressor of the process. That is a rank-one
update, so the evidence for thousands of them costs one matrix product, and predictions are
averaged by it. Pages on which the surviving rules disagree come out uncertain, and get asked.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr, softmax

from nextpoll.arrays import Bools, Floats, Ints
from nextpoll.focus.features import View, share_with_term, weigh

# Variances, where labels are -1 and 1. These constants were chosen on the tuning topics.
_NOISE = 0.05
_BIAS = 0.3
_RULE = 4.0
# The prior on the overall scale, as two earlier labels that were fitted this well.
_PRIOR_LABELS, _PRIOR_MISFIT = 2, 0.2
_RULE_ODDS = 0.5
# Rules never get the whole vote, so that a page unlike the others under a rule stays in doubt.
_RULE_SHARE = 0.7
_RULES_TRIED, _RULES_KEPT = 3000, 60


@dataclass(frozen=True)
class Fit:
    probabilities: Floats
    # Pages by terms, as ``weigh`` gives them.
    vectors: csr_array
    # How far each term moves a page towards relevant.
    coefficients: Floats


def fit(counts: csr_array, views: Ints, labelled: Ints, relevant: Bools) -> Fit:
    """Score all rows of ``counts`` from those ``labelled``, which must have both classes."""
    vectors = weigh(counts, views, labelled, relevant)
    process = _Process(vectors, labelled, np.where(relevant, 1.0, -1.0))
    plain = process.probability(process.mean, process.variance, process.misfit)
    terms, log_priors = _candidate_rules(counts[labelled], views, relevant)
    ruled = process.averaged_over_rules(counts, terms, log_priors, plain)
    return Fit(
        probabilities=_RULE_SHARE * ruled + (1 - _RULE_SHARE) * plain,
        vectors=vectors,
        coefficients=(process.inverse @ process.labels) @ vectors[labelled],
    )


def _candidate_rules(counts: csr_array, views: Ints, relevant: Bools) -> tuple[Ints, Floats]:
    """Find the terms that lean towards relevant. Each view's terms share the same prior."""
    repeated = np.bincount(counts.indices, minlength=counts.shape[1]) > 1
    leaning = share_with_term(counts[relevant]) - share_with_term(counts[~relevant])
    terms = np.flatnonzero(repeated & (leaning > 0))
    terms = terms[np.argsort(-leaning[terms], kind="stable")[:_RULES_TRIED]]
    rivals = np.bincount(views[repeated], minlength=len(View))[views[terms]]
    return terms, np.log(_RULE_ODDS / len(View) / rivals)


class _Process:
    """A regression on the labels. Its scale is integrated out, so a better fit is surer."""

    def __init__(self, vectors: csr_array, labelled: Ints, labels: Floats) -> None:
        self.labelled, self.labels = labelled, labels
        own = np.maximum(1, vectors.power(2).sum(axis=1)).astype(np.float64) + _BIAS
        kernel = (vectors @ vectors[labelled].T).toarray().astype(np.float64) + _BIAS
        kernel[labelled, np.arange(len(labelled))] = own[labelled]
        self.inverse = np.linalg.inv(kernel[labelled] + _NOISE * np.eye(len(labelled)))
        self.smoother = kernel @ self.inverse
        self.mean = self.smoother @ labels
        self.variance = np.maximum(own - np.einsum("ij,ij->i", self.smoother, kernel), 0) + _NOISE
        self.misfit = labels @ self.inverse @ labels + _PRIOR_MISFIT
        self._degrees = len(labels) + _PRIOR_LABELS

    def probability(self, mean: Floats, variance: Floats, misfit: Floats) -> Floats:
        return np.asarray(ndtr(mean / np.sqrt(variance * misfit / self._degrees)))

    def averaged_over_rules(
        self, counts: csr_array, terms: Ints, log_priors: Floats, plain: Floats
    ) -> Floats:
        """Average the predictions of the rules, and ``plain`` for the case that none holds."""
        rules = _signs(counts[self.labelled][:, terms])
        solved = self.inverse @ rules
        agreement = self.labels @ solved
        spread = 1 / (1 / _RULE + np.einsum("ij,ij->j", rules, solved))
        effect = spread * agreement
        misfit = self.misfit - effect * agreement
        log_odds = (
            log_priors
            + np.log(spread / _RULE) / 2
            - np.log(misfit / self.misfit) * self._degrees / 2
        )
        best = np.argsort(-log_odds, kind="stable")[:_RULES_KEPT]
        unexplained = _signs(counts[:, terms[best]]) - self.smoother @ rules[:, best]
        under_rules = self.probability(
            self.mean[:, None] + unexplained * effect[best],
            self.variance[:, None] + unexplained**2 * spread[best],
            misfit[best],
        )
        return np.asarray(np.c_[under_rules, plain] @ softmax(np.append(log_odds[best], 0)))


def _signs(counts: csr_array) -> Floats:
    return np.where(counts.toarray() > 0, 1.0, -1.0)
