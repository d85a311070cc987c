"""What both methods offer to the spider and to the simulation, which drive them alike."""

from abc import ABC, abstractmethod
from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from nextpoll.focus.pages import PageContent
from nextpoll.focus.settings import FocusSettings

_DRIVERS = 8

Answers = Mapping[str, bool | None]
"""What the user said about each page that was asked. None is a question that was skipped."""


class Verdict(NamedTuple):
    probability: float
    relevant: bool
    duplicate_of: str | None = None


@dataclass(frozen=True)
class Question:
    """``towards`` and ``against`` are the stems that drive the score, the strongest first."""

    url: str
    towards: list[str]
    against: list[str]

    @classmethod
    def driven_by(cls, url: str, pull: Mapping[str, float]) -> "Question":
        """``pull`` says how far each stem moves the page towards relevant."""
        ranked = sorted(pull, key=lambda stem: -abs(pull[stem]))
        towards = [stem for stem in ranked if pull[stem] > 0]
        against = [stem for stem in ranked if pull[stem] < 0]
        return cls(url, towards[:_DRIVERS], against[:_DRIVERS])


@dataclass(frozen=True)
class NextRound:
    """``verdicts`` are those that may have changed. With no ``urls``, only questions are left."""

    verdicts: dict[str, Verdict]
    questions: list[Question]
    urls: list[str]


class Learner(ABC):
    """Is told of each page, and plans what to fetch and ask next.

    ``seeds`` maps each seed to whether it is relevant. ``frontier`` is the caller's set of the
    URLs that may be fetched and have not been, which the caller keeps up to date.
    """

    def __init__(
        self, settings: FocusSettings, seeds: Mapping[str, bool], frontier: Container[str]
    ) -> None:
        self.settings = settings
        self.seeds = seeds
        self.frontier = frontier

    @abstractmethod
    def add_page(self, page: PageContent, earlier: Verdict | None = None) -> None:
        """``earlier`` is the verdict of an earlier round, when a crawl resumes."""

    @abstractmethod
    def add_example(self, page: PageContent, relevant: bool) -> None:
        """A labelled page from a saved model. It teaches, and is no part of this crawl."""

    @abstractmethod
    def add_redirect(self, url: str, target: str) -> None:
        """The caller follows it."""

    @abstractmethod
    def plan(self, answers: Answers, most_questions: int) -> NextRound:
        """Needs a page or an example of each class."""


def questions_at_once(answers: Answers) -> int:
    """How many questions a file of answers takes between two fits. Few fits matter only later."""
    return 1 + len(answers) // 25
