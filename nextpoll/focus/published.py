"""The method of the 2016 thesis, as a baseline.

Binary bags of words; breadth-first from relevant pages; each page judged once, on arrival, and
put to the user if its probability lies in the band.
"""

from collections import deque
from collections.abc import Callable, Container, Mapping
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB
from sklearn.tree import DecisionTreeClassifier

from nextpoll.focus.duplicates import NearDuplicates
from nextpoll.focus.learner import Answers, Learner, NextRound, Question, Verdict
from nextpoll.focus.pages import PageContent
from nextpoll.focus.rows import Numbering, Rows
from nextpoll.focus.settings import Classifier, FocusSettings
from nextpoll.focus.words import stem, words

_CLASSIFIERS: dict[Classifier, Callable[[], Any]] = {
    Classifier.MAXENT: lambda: LogisticRegression(max_iter=1000),
    Classifier.BAYES: BernoulliNB,
    Classifier.TREE: lambda: DecisionTreeClassifier(random_state=0),
}


class PublishedLearner(Learner):
    def __init__(
        self, settings: FocusSettings, seeds: Mapping[str, bool], frontier: Container[str]
    ) -> None:
        super().__init__(settings, seeds, frontier)
        self._bags: dict[str, list[str]] = {}
        self._links: dict[str, list[str]] = {}
        self._examples: list[tuple[list[str], bool]] = []
        self._duplicates = NearDuplicates()
        self._new: dict[str, Verdict | None] = {}
        self._verdicts: dict[str, Verdict] = {}
        self._relevant: set[str] = set()
        self._in_band: list[str] = []
        self._queue: deque[tuple[str, str]] = deque()
        self._labels: dict[str, bool] | None = None

    def add_page(self, page: PageContent, earlier: Verdict | None = None) -> None:
        bag = _bag(page)
        if self._duplicates.original_of(page.url, bag) is None or page.url in self.seeds:
            self._bags[page.url], self._links[page.url] = bag, list(page.links)
            self._new[page.url] = earlier

    def add_example(self, page: PageContent, relevant: bool) -> None:
        self._examples.append((_bag(page), relevant))

    def add_redirect(self, url: str, target: str) -> None:
        """Ignore a redirect: its target arrives as a page, and the way to it is of no use."""

    def plan(self, answers: Answers, most_questions: int) -> NextRound:
        given = {**answers, **self.seeds}
        labels = {
            url: said for url, said in given.items() if said is not None and url in self._bags
        }
        changed = list(self._new)
        if labels != self._labels:
            changed += [*(self._labels or ()), *labels]
            self._fit(labels)
        low, high = self.settings.limits
        for url, earlier in self._new.items():
            probability = earlier.probability if earlier else self._probability(url)
            self._verdicts[url] = Verdict(probability, probability > high)
            if low <= probability <= high:
                self._in_band.append(url)
        self._new.clear()
        for url in changed:
            self._settle(url, labels.get(url, self._verdicts[url].relevant))
        if self.settings.max_questions is not None:
            most_questions = max(0, min(most_questions, self.settings.max_questions - len(answers)))
        waiting = [url for url in self._in_band if url not in given][:most_questions]
        verdicts = {url: self._verdicts[url] for url in changed}
        return NextRound(verdicts, [self._question(url) for url in waiting], self._next_urls())

    def _fit(self, labels: dict[str, bool]) -> None:
        training = [*self._examples, *((self._bags[url], said) for url, said in labels.items())]
        self._labels = labels
        self._vocabulary: Numbering[str] = Numbering()
        rows = Rows()
        for bag, _ in training:
            rows.append(self._vocabulary(bag))
        # One column more, so that pages without any words can be fitted too.
        matrix = rows.matrix(len(self._vocabulary) + 1)
        classes = np.array([relevant for _, relevant in training])
        self._model = _CLASSIFIERS[self.settings.classifier]().fit(matrix, classes)
        self._leaning = matrix[classes].mean(axis=0) - matrix[~classes].mean(axis=0)

    def _known_words(self, url: str) -> dict[str, int]:
        numbers = self._vocabulary.numbers
        return {word: numbers[word] for word in self._bags[url] if word in numbers}

    def _probability(self, url: str) -> float:
        row = np.zeros((1, len(self._vocabulary) + 1), np.float32)
        row[0, list(self._known_words(url).values())] = 1
        return float(self._model.predict_proba(csr_array(row))[0, 1])

    def _question(self, url: str) -> Question:
        known = self._known_words(url).items()
        return Question.driven_by(url, {stem(word): self._leaning[at] for word, at in known})

    def _settle(self, url: str, relevant: bool) -> None:
        if not relevant:
            self._relevant.discard(url)
        elif url not in self._relevant:
            self._relevant.add(url)
            self._queue.extend((url, link) for link in self._links[url])

    def _next_urls(self) -> list[str]:
        """Choose one URL, as in the thesis, so that each answer counts for the very next page."""
        enough = self.settings.max_relevant
        while self._queue and (enough is None or len(self._relevant) < enough):
            source, url = self._queue[0]
            if source in self._relevant and url in self.frontier:
                return [url]
            self._queue.popleft()
        return []


def _bag(page: PageContent) -> list[str]:
    return sorted(set(words(f"{page.title}\n{page.text}\n{page.surroundings}")))
