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
    """A page to ask about, with the stems that drive its score, the strongest first."""

    url: str
    towards: list[str]
    against: list[str]

    @classmethod
    def driven_by(cls, url: str, pull: Mapping[str, float]) -> "Question":
        """Make a question, given how far each stem pulls the page towards relevant."""
        ranked = sorted(pull, key=lambda stem: -abs(pull[stem]))
        towards = [stem for stem in ranked if pull[stem] > 0]
        against = [stem for stem in ranked if pull[stem] < 0]
        return cls(url, towards[:_DRIVERS], against[:_DRIVERS])


@dataclass(frozen=True)
class NextRound:
    """The verdicts that may have changed, and what to ask and to fetch next."""

    verdicts: dict[str, Verdict]
    questions: list[Question]
    urls: list[str]


class Learner(ABC):
    """A method that is told of each page, and plans what to fetch and ask next.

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
        """Take in a page, with its verdict of an earlier round if the crawl resumes."""

    @abstractmethod
    def add_example(self, page: PageContent, relevant: bool) -> None:
        """Take in a labelled page of a saved model. It teaches, and is no part of this crawl."""

    @abstractmethod
    def add_redirect(self, url: str, target: str) -> None:
        """Note a redirect, which the caller follows."""

    @abstractmethod
    def plan(self, answers: Answers, most_questions: int) -> NextRound:
        """Learn from the answers and plan the next step. It needs a page of each class."""


def questions_at_once(answers: Answers) -> int:
    """Say how many questions a file answers between two fits. Later fits cost more."""
    return 1 + len(answers) // 25
