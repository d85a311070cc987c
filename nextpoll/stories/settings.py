"""The ``[stories]`` section of ``nextpoll.toml``."""

import math
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Method = Literal["adaptive", "published"]
Mode = Literal["partial", "full", "bundle-limit"]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Weights(_Section):
    time: float = Field(ge=0)
    words: float = Field(ge=0)
    urls: float = Field(ge=0)
    hashtags: float = Field(ge=0)
    references: float = Field(ge=0)

    @model_validator(mode="after")
    def _sum_to_one(self) -> Self:
        total = sum(self.model_dump().values())
        if not math.isclose(total, 1, abs_tol=1e-3):
            raise ValueError(f"the five weights must sum to 1, not {total:g}")
        return self


class PublishedSettings(_Section):
    story_weights: Weights = Weights(time=0.1, words=0.05, urls=0.3, hashtags=0.25, references=0.3)
    parent_weights: Weights = Weights(time=0.1, words=0.3, urls=0.2, hashtags=0.1, references=0.3)
    threshold: float = Field(default=0.2, ge=0)
    time_unit_seconds: float = Field(default=3600.0, gt=0)


class GroupingSettings(_Section):
    """Everything that the trees depend on."""

    method: Method = "adaptive"
    mode: Mode = "partial"
    pool_size: int = Field(default=10_000, ge=1, le=1_000_000)
    bundle_limit: int = Field(default=1000, ge=2, le=10**9)
    strictness: float = Field(default=1.0, ge=0.1, le=10)
    published: PublishedSettings = PublishedSettings()


class Ranking(_Section):
    """The weights of text, and of hashtags, links and references. Recency has the rest."""

    alpha: float = Field(default=0.6, ge=0)
    beta: float = Field(default=0.25, ge=0)
    half_life_hours: float = Field(default=48.0, gt=0)

    @model_validator(mode="after")
    def _leave_a_rest(self) -> Self:
        if self.alpha + self.beta > 1 + 1e-9:
            raise ValueError("alpha + beta must be at most 1")
        return self


class StorySettings(GroupingSettings):
    regroup_limit: int = Field(default=100_000, ge=0)
    search: Ranking = Ranking()
