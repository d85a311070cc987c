"""What the poller is told: by ``nextpoll.toml``, and for one run."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from scrapers.fetching.settings import FetchArguments

WEBHOOK_VARIABLE = "NEXTPOLL_WEBHOOK_URL"

PollsPerFeedDay = Annotated[float, Field(ge=1 / 7, le=144)]
Platform = Literal["web", "mastodon", "bluesky", "youtube", "x", "facebook"]


class PollSettings(BaseModel):
    """The ``[polling]`` section."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    budget: PollsPerFeedDay | None = None
    budgets: dict[Platform, PollsPerFeedDay] = {}
    hold_budget: bool = True
    max_pages: PositiveInt = 100
    overlap_hours: NonNegativeFloat = 24
    max_cache_hours: NonNegativeFloat = 24
    stall_minutes: PositiveFloat = 60
    keep_poll_days: PositiveFloat = 14
    keep_run_days: PositiveFloat = 7

    callback_url: str | None = Field(default=None, pattern=r"^https?://[^\s?#]+$")
    safety_net_hours: PositiveFloat = 12
    youtube_hub: str = "https://pubsubhubbub.appspot.com/subscribe"
    youtube_topic: str = "https://www.youtube.com/xml/feeds/videos.xml?channel_id={channel_id}"


class PollArguments(FetchArguments):
    """With no ``seconds``, one round of what is due at the start.

    Otherwise feeds that fall due are taken too, for that long; ``wait`` stays even while none is.
    """

    dataset: str
    seconds: float | None = None
    wait: bool = False


class AlertArguments(FetchArguments):
    dataset: str
    text: str
