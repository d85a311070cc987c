"""The default method: best-first, asking about the pages of the whole pool that teach most.

Every plan is computed afresh from the pages and the answers. So earlier pages are scored again as
the model learns, an answer can be taken back, and a crawl that resumes plans what it would have.
"""

from collections.abc import Container, Mapping
from itertools import islice

import numpy as np
from scipy.special import expit, logit

from nextpoll.arrays import Bools, Floats, Ints
from nextpoll.relevance.classifier import Fit, fit
from nextpoll.relevance.duplicates import NearDuplicates
from nextpoll.relevance.features import Features
from nextpoll.relevance.frontier import ranked_links
from nextpoll.relevance.graph import GraphView, LinkGraph
from nextpoll.relevance.learner import Answers, Learner, Plan, Question, Verdict
from nextpoll.relevance.pages import Page
from nextpoll.relevance.settings import FocusSettings
from nextpoll.relevance.words import words

# The budget of questions, unless the user sets one.
MIN_BUDGET, PAGES_PER_QUESTION, MAX_BUDGET = 25, 6, 500
# Shares of the band's width in which to ask: while the crawl goes on, and for spot checks.
_EARLY_WIDTH, _SPOT_CHECK_WIDTH = 0.6, 1.5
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

    def add_page(self, page: Page, earlier: Verdict | None = None) -> None:
        # Runs of words, where the thesis has words: a small vocabulary makes no duplicates.
        text = words(f"{page.title}\n{page.text}")
        runs = map(" ".join, zip(text, text[1:], text[2:], strict=False))
        if original := self._duplicates.original_of(page.url, runs):
            self._originals[len(self._urls)] = self._rows[original]
        self._add(page, page)

    def add_example(self, page: Page, relevant: bool) -> None:
        # Under a URL that no crawl fetches, and without links to follow.
        stand_in = Page(f"{page.url}#example", parent=page.parent)
        self._examples[stand_in.url] = relevant
        self._add(page, stand_in)

    def _add(self, page: Page, in_graph: Page) -> None:
        self._rows[in_graph.url] = len(self._urls)
        self._urls.append(in_graph.url)
        self._features.add(page)
        self._graph.add(in_graph)

    def add_redirect(self, url: str, target: str) -> None:
        self._graph.add_redirect(url, target)

    def plan(self, answers: Answers, most_questions: int) -> Plan:
        given = {**answers, **self.seeds, **self._examples}
        said = {self._rows[url]: label for url, label in given.items() if url in self._rows}
        labels = {row: label for row, label in sorted(said.items()) if label is not None}
        labelled, relevant = np.array(list(labels)), np.array(list(labels.values()))
        graph = self._graph.view()
        model = fit(*self._features.counts(graph), labelled, relevant)
        probabilities = _with_neighbours(model.probabilities, graph, labelled, relevant)
        for row, original in self._originals.items():
            probabilities[row] = labels.get(row, probabilities[original])
        accepted = probabilities >= sum(self.settings.limits) / 2
        accepted[labelled] = relevant
        urls = self._next_urls(graph, probabilities, accepted)
        askable = np.ones(len(self._urls), np.bool_)
        askable[[*said, *self._originals]] = False
        doubts = self._doubts(probabilities, len(answers), crawling=bool(urls)) * askable
        count = min(most_questions, self._allowance(crawling=bool(urls)) - len(answers))
        questions = self._questions(_diverse(doubts, model, count), model)
        return Plan(self._verdicts(probabilities, accepted), questions, urls)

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
        wanted = (self.settings.max_relevant or 2**62) - found
        if wanted <= 0 or in_vain >= self.settings.patience + found // 4:
            return []
        # Batches grow with the crawl, so that all fits together cost a fixed multiple of the last.
        count = min(max(4, len(self._urls) // 8), wanted)
        ranked = ranked_links(graph, probabilities, accepted, self.settings.tunnel)
        urls = (self._graph.urls[number] for number in ranked.tolist())
        return list(islice((url for url in urls if url in self.frontier), count))

    def _allowance(self, crawling: bool) -> int:
        """The questions that may have been asked by now. Some are kept for the full pool."""
        budget = self.settings.max_questions
        if budget is None:
            budget = min(max(MIN_BUDGET, self._judged // PAGES_PER_QUESTION), MAX_BUDGET)
        return min(budget * 3 // 5, self._judged // 5) if crawling else budget

    def _doubts(self, probabilities: Floats, asked: int, crawling: bool) -> Floats:
        """Positive for the pages worth asking about, and the higher the less sure."""
        low, high = self.settings.limits
        width = _EARLY_WIDTH if crawling else 1.0
        # A rule that fits the seeds by chance is fairly sure of many wrong pages at once.
        if asked < max(2, self._judged // 40):
            width = _SPOT_CHECK_WIDTH
        distance = np.abs(probabilities - (low + high) / 2)
        return np.asarray(np.maximum(0, width * (high - low) / 2 - distance))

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


def _with_neighbours(own: Floats, graph: GraphView, labelled: Ints, relevant: Bools) -> Floats:
    """Moves each page towards the pages that it is linked with, above all in both directions."""
    links = graph.links[:, graph.pages].sign()
    ties = links.multiply(links.T) + _ONE_WAY_LINK * (links + links.T)
    ties = ties.multiply(1 / np.maximum(ties.sum(axis=0), 1e-9)).tocsr()
    total = ties.sum(axis=1) + 0.05
    log_odds = logit(np.clip(own, 1e-6, 1 - 1e-6))
    probabilities = own.copy()
    for _ in range(4):
        probabilities[labelled] = relevant
        probabilities = expit(log_odds + _NEIGHBOURS * (ties @ (2 * probabilities - 1)) / total)
    probabilities[labelled] = relevant
    return probabilities


def _diverse(doubts: Floats, model: Fit, count: int) -> list[int]:
    """The most doubtful pages, where each one chosen lessens the doubt about those like it."""
    chosen: list[int] = []
    while len(chosen) < count and doubts.max() > 0:
        chosen.append(int(doubts.argmax()))
        likeness = model.vectors @ model.vectors[[chosen[-1]]].toarray()[0]
        doubts = doubts * np.clip(1 - likeness, 0.01, 1) ** 2
        doubts[chosen] = 0
    return chosen
