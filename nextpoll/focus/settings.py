"""What a user can choose about a focused crawl."""

from enum import StrEnum
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from nextpoll.errors import NextpollError


class Method(StrEnum):
    DEFAULT = "default"
    PUBLISHED = "published"


class Classifier(StrEnum):
    """The three classifiers of the published method."""

    MAXENT = "maxent"
    BAYES = "bayes"
    TREE = "tree"


BANDS = {Method.DEFAULT: (0.25, 0.75), Method.PUBLISHED: (0.8, 0.9)}


class FocusSettings(BaseModel):
    """How a topic is learnt. Only the default method has ``patience`` and ``tunnel``."""

    model_config = ConfigDict(frozen=True)

    method: Method = Method.DEFAULT
    classifier: Classifier = Classifier.MAXENT
    band: tuple[float, float] | None = None
    max_questions: int | None = Field(default=None, ge=0)
    max_relevant: int | None = Field(default=None, ge=1)
    patience: int = Field(default=50, ge=1)
    tunnel: int = Field(default=3, ge=0)

    @property
    def limits(self) -> tuple[float, float]:
        """The band in force: pages with a probability inside it go to the user."""
        return self.band or BANDS[self.method]

    @model_validator(mode="after")
    def _check_band(self) -> Self:
        low, high = self.limits
        if not 0 <= low <= high <= 1:
            raise NextpollError(
                f"{low:g} to {high:g} is no band. Give two probabilities, the lower one first."
            )
        return self
