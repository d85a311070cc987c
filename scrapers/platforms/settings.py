"""The ``[platforms.NAME]`` sections of ``nextpoll.toml``."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, NonNegativeInt, PositiveInt


class PlatformSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    base_url: str | None = None
    # Requests per window, by bucket. These bind even where the server allows more.
    limits: dict[str, PositiveInt] = {}
    max_requests: NonNegativeInt | None = None
    max_dollars: NonNegativeFloat | None = None
    cap_period: Literal["day", "month", "ever"] = "month"


class XSettings(PlatformSettings):
    # X's guides say "tweet.fields", its OpenAPI description "post.fields".
    spelling: Literal["tweet", "post"] = "tweet"
    dollars_per_post: NonNegativeFloat = 0.005
    dollars_per_user: NonNegativeFloat = 0.010


class PlatformsSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    mastodon: PlatformSettings = PlatformSettings()
    bluesky: PlatformSettings = PlatformSettings()
    youtube: PlatformSettings = PlatformSettings()
    x: XSettings = XSettings()
    facebook: PlatformSettings = PlatformSettings()
