"""The links among all known URLs, fetched or not, as matrices."""

from array import array
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from nextpoll.arrays import Ints
from nextpoll.focus.pages import PageContent
from nextpoll.focus.rows import Numbering, Rows
from nextpoll.focus.words import stems, url_terms

_MAX_ANCESTORS = 16
_MAX_REDIRECTS = 10


@dataclass(frozen=True)
class GraphView:
    """The graph as matrices, with pages in order of arrival and URLs in order of discovery."""

    # The URL number of each page.
    pages: Ints
    # Pages by URLs. Each row's entries are in the order of the page.
    links: csr_array
    # Pages by URLs: the page itself, and those above it.
    ancestors: csr_array
    # URLs by lists: the lists of links that it is in. All of a page's links are one, too.
    lists: csr_array
    # URLs by words of the links that lead to them.
    anchors: csr_array
    # URLs by their own parts.
    addresses: csr_array


class LinkGraph:
    def __init__(self) -> None:
        self.urls: list[str] = []
        self._numbers: dict[str, int] = {}
        self._pages: list[int] = []
        self._parents: dict[int, int] = {}
        self._moved: dict[int, int] = {}
        self._links, self._lists, self._addresses = Rows(), Rows(), Rows()
        self._terms: Numbering[str] = Numbering()
        self._anchor_urls, self._anchor_terms = array("i"), array("i")
        # Menus repeat on every page, and count once.
        self._seen_lists: set[int] = set()
        self._seen_anchors: set[int] = set()

    def add(self, page: PageContent) -> None:
        own = self._number(page.url)
        self._pages.append(own)
        if page.parent:
            self._parents[own] = self._number(page.parent)
        targets = [self._number(url) for url in page.links]
        self._links.append(targets)
        for members in ([own, *targets], *([targets[at] for at in each] for each in page.lists)):
            if _is_new(hash(frozenset(members)), self._seen_lists):
                self._lists.append(members)
        for target, anchor in zip(targets, page.links.values(), strict=True):
            if _is_new(hash((target, anchor)), self._seen_anchors):
                terms = self._terms(stems(anchor))
                self._anchor_terms.extend(terms)
                self._anchor_urls.extend([target] * len(terms))

    def add_redirect(self, url: str, target: str) -> None:
        self._moved[self._number(url)] = self._number(target)

    def view(self) -> GraphView:
        """Build the matrices. What points at a URL that has moved counts for its target."""
        size, terms = len(self.urls), len(self._terms)
        step = np.arange(size, dtype=np.int32)
        step[list(self._moved)] = list(self._moved.values())
        final = step
        for _ in range(_MAX_REDIRECTS):
            final = step[final]

        def redirected(rows: Rows) -> csr_array:
            matrix = rows.matrix(size)
            return csr_array((matrix.data, final[matrix.indices], matrix.indptr), matrix.shape)

        anchored = (final[np.array(self._anchor_urls)], np.array(self._anchor_terms))
        anchors = csr_array((np.ones(len(anchored[0]), np.float32), anchored), (size, terms))
        return GraphView(
            pages=np.array(self._pages, np.int64),
            links=redirected(self._links),
            ancestors=self._ancestors(final.tolist()).matrix(size),
            lists=redirected(self._lists).T.tocsr().sign(),
            anchors=anchors.sign(),
            addresses=self._addresses.matrix(terms),
        )

    def _ancestors(self, final: list[int]) -> Rows:
        rows = Rows()
        for page in self._pages:
            line = [page]
            while line[-1] in self._parents and len(line) < _MAX_ANCESTORS:
                if (parent := final[self._parents[line[-1]]]) in line:
                    break
                line.append(parent)
            rows.append(line)
        return rows

    def _number(self, url: str) -> int:
        if url not in self._numbers:
            self._numbers[url] = len(self.urls)
            self.urls.append(url)
            self._addresses.append(self._terms(dict.fromkeys(url_terms(url))))
        return self._numbers[url]


def _is_new(key: int, seen: set[int]) -> bool:
    size = len(seen)
    seen.add(key)
    return len(seen) > size
