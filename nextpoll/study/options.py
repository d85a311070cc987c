"""The options of a replay and of a study."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from nextpoll.dates import iso_seconds
from nextpoll.errors import NextpollError
from nextpoll.options import Flag, Options
from nextpoll.times import WEEK, duration_seconds


class ReplayOptions(Options):
    """The source that is simulated, and the polls that may be spent on it."""

    window: int = Field(
        default=50, ge=1, le=1_000_000, description="The source's page size, in posts."
    )
    budget: float | None = Field(
        default=None, description="Polls per feed per day; 6 unless given."
    )
    total_budget: float | None = Field(
        default=None, description="Requests per day for all feeds together, in place of a budget."
    )
    overflow: Literal["none", "pages", "lose"] = Field(
        default="none",
        description="What more than a window of new posts costs: nothing, pages or the posts.",
    )
    lag: Annotated[str | None, Flag(metavar="DURATION")] = Field(
        default=None,
        description="How late posts show, such as 90s or 2m, where they have no visible_at.",
    )
    objective: Literal["posts", "feeds"] = Field(
        default="posts", description="Seek the least mean delay over posts, or over feeds."
    )
    batch: Annotated[int | None, Flag(metavar="N")] = Field(
        default=None,
        ge=1,
        le=1000,
        description="One request can tell which of N feeds have changed, and 1 means that none "
        "can. A study of accounts that were collected from one platform takes that platform's N.",
    )

    def lag_seconds(self) -> int:
        seconds = 0 if self.lag is None else duration_seconds(self.lag)
        if seconds is None or seconds > WEEK:
            raise NextpollError(f"{self.lag!r} cannot be a lag. Write it like 90s or 2m, up to 7d.")
        return seconds


class StudyOptions(ReplayOptions):
    """Which of a dataset's posts a study replays, and how."""

    start: Annotated[str | None, Flag(metavar="TIME")] = Field(
        default=None, description="Use posts from this ISO 8601 time on."
    )
    end: Annotated[str | None, Flag(metavar="TIME")] = Field(
        default=None, description="Use posts before this ISO 8601 time."
    )
    sample_size: Annotated[int | None, Flag("--sample")] = Field(
        default=None, ge=1, description="Study at most this many feeds."
    )
    seed: int = Field(
        default=0, ge=0, le=2**32 - 1, description="Decides the split, the samples and the models."
    )
    tags: Annotated[list[str], Flag("--tag", "T")] = Field(
        default=[], description="Study only the feeds that have one of these tags."
    )
    policies: Annotated[list[str], Flag("--policy", "NAME")] = Field(
        default=[], description="A further policy to replay, such as static-30m or ttl-0.5."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        """Refuse, before any work, what can be refused without knowing the number of feeds."""
        from nextpoll.scheduling.pricing import budget_per_feed

        if self.total_budget is None or self.budget is not None:
            budget_per_feed(self.budget, self.total_budget, feed_count=1)
        self.lag_seconds()
        start, end = self.period()
        if start is not None and end is not None and start >= end:
            raise NextpollError(
                f"The period from {self.start} until before {self.end} is empty. Give a later end."
            )
        return self

    def period(self) -> tuple[int | None, int | None]:
        return _seconds("start", self.start), _seconds("end", self.end)


def _seconds(name: str, text: str | None) -> int | None:
    if text is None:
        return None
    if (seconds := iso_seconds(text)) is None:
        raise NextpollError(
            f"The {name} {text!r} is not a time. Write it like 2024-03-01 or 2024-03-01T12:00:00Z."
        )
    return int(seconds)
