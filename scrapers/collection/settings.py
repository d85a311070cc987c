"""What the spiders of collection are told, and the ``[retention]`` section of ``nextpoll.toml``."""

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, field_validator

from scrapers.fetching.settings import FetchArguments
from scrapers.platforms.settings import PlatformsSettings
from warehouse.collection.tasks import TaskLane


class QueueArguments(FetchArguments):
    dataset: str
    job: str
    # Only this one, instead of all that have tasks waiting.
    lane: TaskLane | None = None
    wait: bool = True
    max_requests: int | None = None
    max_dollars: float | None = None


class DirectoryArguments(FetchArguments):
    dataset: str
    url: str
    max_pages: int
    max_depth: int
    rescan: bool = False


class Retention(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    # 0 keeps none.
    raw_days: NonNegativeFloat = 30
    # By platform. Text is kept for good unless its platform is named here.
    text_days: dict[str, NonNegativeFloat] = {}

    @field_validator("text_days")
    @classmethod
    def _known_platforms(cls, days: dict[str, float]) -> dict[str, float]:
        known = [*PlatformsSettings.model_fields, "web"]
        if unknown := days.keys() - set(known):
            raise ValueError(f"{min(unknown)!r} is not one of {', '.join(known)}")
        return days
