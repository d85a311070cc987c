"""The default method: best-first, asking about the pages of the whole pool that teach most.

Every plan is computed afresh from the pages and the answers. So earlier pages are scored again as
the model learns, an answer can be taken back, and a crawl that resumes plans what it would have.
"""

from collections.abc import Container, Mapping
from itertools import islice

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, logit

from nextpoll.arrays import Bools, Floats, Ints
from nextpoll.focus.classifier import Fit, fit
from nextpoll.focus.duplicates import NearDuplicates
from nextpoll.focus.features import Features
from nextpoll.focus.frontier import ranked_links
from nextpoll.focus.graph import GraphView, LinkGraph
from nextpoll.focus.learner import Answers, Learner, NextRound, Question, Verdict
from nextpoll.focus.pages import PageContent
from nextpoll.focus.questions import QuestionPool, worth_asking
from nextpoll.focus.settings import FocusSettings
from nextpoll.focus.words import words

# The log-odds that a page gains if all its neighbours are relevant.
_NEIGHBOURS = 1.5
_ONE_WAY_LINK = 0.2


class DefaultLearner(Learner):
    def __init__(
        self, settings: FocusSettings, seeds: Mapping[str, bool], frontier: Container[str]
    ) -> None:
        super().__init__(settings, seeds, frontier)
        self._graph = LinkGraph()
        self._features = Features()
        self._duplicates = NearDuplicates()
        self._urls: list[str] = []
        self._rows: dict[str, int] = {}
        self._examples: dict[str, bool] = {}
        self._originals: dict[int, int] = {}

    def add_page(self, page: PageContent, earlier: Verdict | None = None) -> None:
        # Runs of words, where the thesis has words: a small vocabulary makes no duplicates.
        text = words(f"{page.title}\n{page.text}")
        runs = map(" ".join, zip(text, text[1:], text[2:], strict=False))
        if original := self._duplicates.original_of(page.url, runs):
            self._originals[len(self._urls)] = self._rows[original]
        self._add(page, page)

    def add_example(self, page: PageContent, relevant: bool) -> None:
        # Under a URL that no crawl fetches, and without links to follow.
        stand_in = PageContent(f"{page.url}#example", parent=page.parent)
        self._examples[stand_in.url] = relevant
        self._add(page, stand_in)

    def _add(self, page: PageContent, in_graph: PageContent) -> None:
        self._rows[in_graph.url] = len(self._urls)
        self._urls.append(in_graph.url)
        self._features.add(page)
        self._graph.add(in_graph)

    def add_redirect(self, url: str, target: str) -> None:
        self._graph.add_redirect(url, target)

    def plan(self, answers: Answers, most_questions: int) -> NextRound:
        given = {**answers, **self.seeds, **self._examples}
        said = {self._rows[url]: label for url, label in given.items() if url in self._rows}
        labels = {row: label for row, label in sorted(said.items()) if label is not None}
        labelled, relevant = np.array(list(labels)), np.array(list(labels.values()))
        graph = self._graph.view()
        model = fit(*self._features.counts(graph), labelled, relevant)
        links = graph.links[:, graph.pages].sign()
        mutual = links.multiply((links + graph.ancestors[:, graph.pages]).sign().T)
        ties = mutual + _ONE_WAY_LINK * (links + links.T)
        probabilities = _with_neighbours(model.probabilities, ties, labelled, relevant)
        for row, original in self._originals.items():
            probabilities[row] = labels.get(row, probabilities[original])
        accepted = probabilities >= sum(self.settings.limits) / 2
        accepted[labelled] = relevant
        urls = self._next_urls(graph, probabilities, accepted)
        askable = np.ones(len(self._urls), np.bool_)
        askable[[*said, *self._originals]] = False
        pool = QuestionPool(model, probabilities, accepted, askable, mutual)
        rows = worth_asking(
            pool, self.settings, self._judged, len(answers), bool(urls), most_questions
        )
        return NextRound(
            self._verdicts(probabilities, accepted), self._questions(rows, model), urls
        )

    @property
    def _judged(self) -> int:
        return max(0, len(self._urls) - len(self._examples) - len(self.seeds))

    def _verdicts(self, probabilities: Floats, accepted: Bools) -> dict[str, Verdict]:
        originals = {row: self._urls[original] for row, original in self._originals.items()}
        return {
            url: Verdict(float(probabilities[row]), bool(accepted[row]), originals.get(row))
            for url, row in self._rows.items()
            if url not in self._examples
        }

    def _next_urls(self, graph: GraphView, probabilities: Floats, accepted: Bools) -> list[str]:
        finds = accepted.copy()
        finds[[*self._originals, *(self._rows[url] for url in self._examples)]] = False
        found = int(finds.sum())
        in_vain = min(int(finds[::-1].argmax()) if found else len(finds), self._judged)
        seeds = {self._rows[url]: label for url, label in self.seeds.items()}
        # A relevant seed that no page links to shows that a part of the topic is still hidden.
        linked = graph.links.sum(axis=0)[graph.pages] > 0
        hidden = np.mean([not linked[row] for row, label in seeds.items() if label])
        patience = int(self.settings.patience * (1 + 4 * hidden)) + found // 4 - in_vain
        wanted = (self.settings.max_relevant or 2**62) - found
        # Batches grow with the crawl, so that all fits together cost a fixed multiple of the last.
        count = min(max(4, len(self._urls) // 8), wanted, patience)
        if count <= 0:
            return []
        ranked = ranked_links(graph, probabilities, accepted, list(seeds), self.settings.tunnel)
        urls = (self._graph.urls[number] for number in ranked.tolist())
        return list(islice((url for url in urls if url in self.frontier), count))

    def _questions(self, rows: list[int], model: Fit) -> list[Question]:
        stems = self._features.words() if rows else {}
        questions = []
        for row in rows:
            vector = model.vectors[[row]]
            pull: dict[str, float] = {}
            for column, value in zip(vector.indices.tolist(), vector.data, strict=True):
                if stem := stems.get(column):
                    pull[stem] = pull.get(stem, 0) + value * model.coefficients[column]
            questions.append(Question.driven_by(self._urls[row], pull))
        return questions


def _with_neighbours(own: Floats, ties: csr_array, labelled: Ints, relevant: Bools) -> Floats:
    """Move each page towards the pages that it is linked with, above all in both directions."""
    ties = ties.multiply(1 / np.maximum(ties.sum(axis=0), 1e-9)).tocsr()
    total = ties.sum(axis=1) + 0.05
    log_odds = logit(np.clip(own, 1e-6, 1 - 1e-6))
    probabilities = own.copy()
    for _ in range(4):
        probabilities[labelled] = relevant
        probabilities = expit(log_odds + _NEIGHBOURS * (ties @ (2 * probabilities - 1)) / total)
    probabilities[labelled] = relevant
    return probabilities
