"""What a crawl is told. Nothing here imports Scrapy."""

import re
from collections.abc import Mapping
from enum import StrEnum
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from nextpoll.crawling.scope import checked_scope
from nextpoll.errors import NextpollError
from nextpoll.names import checked_name
from nextpoll.times import DAY, HOUR, MINUTE, WEEK
from nextpoll.webpages.urls import seed_url
from scrapers.fetching.settings import FetchArguments

DEFAULT_MAX_DEPTH = 10


class CrawlSettings(BaseModel):
    """The ``[crawling]`` section of ``nextpoll.toml``."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    max_page_megabytes: float = Field(default=10, gt=0)
    max_crawl_delay_seconds: float = Field(default=120, ge=0)


class CrawlArguments(FetchArguments):
    """``seeds`` are the URLs that the user named: their hosts are in scope, and may be private."""

    name: str
    seeds: list[str]
    scope: str = "host"
    max_pages: int | None = Field(default=None, ge=1)
    max_depth: int | None = Field(default=None, ge=0)
    seed: int = Field(default=0, ge=0)

    _check_name = field_validator("name")(checked_name)
    _check_scope = field_validator("scope")(checked_scope)

    @field_validator("seeds")
    @classmethod
    def _canonical_seeds(cls, seeds: list[str]) -> list[str]:
        return list(dict.fromkeys(map(seed_url, seeds)))


class Strategy(StrEnum):
    BFS = "bfs"
    MULTI_SEED = "multi-seed"
    RANDOM_WALK = "random-walk"


class SampleArguments(CrawlArguments):
    strategy: Strategy = Strategy.BFS
    steps: int = Field(default=5000, ge=1)
    walkers: int = Field(default=8, ge=1, le=128)
    every_seconds: int | None = None
    feeds_to: str | None = None
    restart: bool = False


def sample_arguments(
    name: str, strategy: Strategy, given: Mapping[str, Any], stored: Mapping[str, Any]
) -> SampleArguments:
    """With seeds, ``given`` stands alone; without, it amends the arguments of the last run.

    The schedule and the dataset for feeds stay either way, until they are changed.
    """
    if not (given.get("seeds") or stored):
        raise NextpollError(
            f"There is no crawl {name!r} yet. Give the URLs to start from, as its seeds."
        )
    if given.get("seeds"):
        stored = {key: stored.get(key) for key in ("every_seconds", "feeds_to")}
        stored["max_depth"] = None if strategy is Strategy.RANDOM_WALK else DEFAULT_MAX_DEPTH
    values = {**stored, "restart": False, **given, "name": name, "strategy": strategy}
    if "every" in given:
        values["every_seconds"] = _period(given["every"])
    if "feeds_to" in given:
        checked_name(given["feeds_to"])
    return SampleArguments.model_validate(values)


def _period(text: str) -> int | None:
    if (spelled := text.strip().lower()) == "never":
        return None
    parts = re.fullmatch(r"([1-9][0-9]{0,4}) ?([mhdw])", spelled)
    if parts is None:
        raise NextpollError(f"{text!r} is not a period. Write it as 30m, 12h, 7d, 2w or never.")
    return int(parts[1]) * {"m": MINUTE, "h": HOUR, "d": DAY, "w": WEEK}[parts[2]]
