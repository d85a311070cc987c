"""Eight views of a page, weighted so that a dot product of two pages is their similarity."""

import math
from collections import Counter
from enum import IntEnum

import numpy as np
from scipy.sparse import csr_array, hstack

from nextpoll.arrays import Bools, Floats, Ints
from nextpoll.focus.graph import GraphView
from nextpoll.focus.pages import PageContent
from nextpoll.focus.rows import Numbering, Rows, row_of_each_entry
from nextpoll.focus.words import stems, url_terms


class View(IntEnum):
    TEXT = 0
    HEADINGS = 1
    URL = 2
    LINKS = 3
    SURROUNDINGS = 4
    MARKUP = 5
    ANCESTORS = 6
    LISTS = 7


# In the order of ``View``. Chosen on the benchmark's tuning topics.
_VIEW_WEIGHTS = (1.0, 0.6, 0.6, 0.7, 0.5, 0.3, 1.0, 0.6)
# How much more a term counts if it is in all labelled pages of one class and none of the other.
_TELLING = 3.0
_TERMS_PER_VIEW = 600


def page_terms(page: PageContent) -> dict[tuple[int, str], float]:
    """Weigh each term of the views that need nothing but the page."""
    anchored = [f"{url} {anchor}" for url, anchor in page.links.items()]
    views = {
        View.TEXT: stems(page.text),
        View.HEADINGS: stems(f"{page.title}\n{page.headings}"),
        View.URL: url_terms(page.url),
        # With its own URL, so that it is like the pages that link to it.
        View.LINKS: [page.url, *page.links, *anchored],
        View.SURROUNDINGS: stems(page.surroundings),
        View.MARKUP: page.markup,
    }
    return {
        (view.value, term): 1 + math.log(count)
        for view, terms in views.items()
        for term, count in Counter(terms).most_common(_TERMS_PER_VIEW)
    }


class Features:
    def __init__(self) -> None:
        self._rows = Rows()
        self._terms: Numbering[tuple[int, str]] = Numbering()

    def add(self, page: PageContent) -> None:
        terms = page_terms(page)
        self._rows.append(self._terms(terms), terms.values())

    def counts(self, graph: GraphView) -> tuple[csr_array, Ints]:
        """Return the matrix of pages by terms, and the view of each term."""
        parts = [self._rows.matrix(len(self._terms)), graph.ancestors, graph.lists[graph.pages]]
        views = [
            np.fromiter((view for view, _ in self._terms.numbers), np.int8, len(self._terms)),
            np.full(graph.ancestors.shape[1], View.ANCESTORS, np.int8),
            np.full(graph.lists.shape[1], View.LISTS, np.int8),
        ]
        return hstack(parts, format="csr"), np.concatenate(views)

    def words(self) -> dict[int, str]:
        """Return the stem of each column that stands for a word of the text or the headings."""
        numbers = self._terms.numbers.items()
        return {column: term for (view, term), column in numbers if view <= View.HEADINGS}


def share_with_term(counts: csr_array) -> Floats:
    return np.bincount(counts.indices, minlength=counts.shape[1]) / int(counts.shape[0])


def weigh(counts: csr_array, views: Ints, labelled: Ints, relevant: Bools) -> csr_array:
    """Compute TF-IDF in which each view has a fixed length, and a page about length 1."""
    size = counts.shape[0]
    overall = share_with_term(counts)
    among_relevant = share_with_term(counts[labelled[relevant]])
    among_irrelevant = share_with_term(counts[labelled[~relevant]])
    # A good crawl fills up with the topic, whose own words would then pass for common ones.
    rarity = -np.log((overall + among_irrelevant) / 2 * 0.97 + 0.01)
    telling = 1 + _TELLING * np.abs(among_relevant - among_irrelevant)
    shared = overall * size > 1.5
    values = counts.data * (rarity * telling * shared).astype(np.float32)[counts.indices]
    part = row_of_each_entry(counts) * len(View) + views[counts.indices]
    lengths = np.sqrt(np.bincount(part, values**2, size * len(View))).reshape(size, len(View))
    weights = np.array(_VIEW_WEIGHTS)
    weights /= max(weights @ (lengths > 0).mean(axis=0), 1e-9)
    values *= (np.sqrt(weights) / (lengths + 1e-9)).astype(np.float32).ravel()[part]
    return csr_array((values, counts.indices, counts.indptr), counts.shape)
