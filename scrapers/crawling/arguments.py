"""What a crawl is told. Nothing here imports Scrapy."""

import re
from collections.abc import Mapping
from enum import StrEnum
from typing import Annotated, Any

from pydantic import Field, field_validator, model_validator

from nextpoll.crawling.scope import checked_scope
from nextpoll.errors import NextpollError
from nextpoll.names import checked_name
from nextpoll.options import FetchOptions, Flag
from nextpoll.times import DAY, HOUR, MINUTE, WEEK
from nextpoll.webpages.urls import seed_url
from scrapers.fetching.settings import FetchArguments

DEFAULT_MAX_DEPTH = 10


class CrawlLimits(FetchOptions):
    """What samples, sites and topics can all be told.

    No field has a value by default: without seeds, those not given stay as in the last run.
    """

    scope: Annotated[str | None, Flag(metavar="host|domain|any|.TLD")] = Field(
        default=None,
        description="The hosts to stay on: the seeds' own (host), their registrable domains "
        "(domain), any, or a public suffix such as .de. At first, host.",
    )
    max_pages: int | None = Field(default=None, ge=1, description="Stop after this many pages.")
    max_depth: int | None = Field(
        default=None, ge=0, description="Follow at most this many links from a seed."
    )
    seed: int | None = Field(
        default=None, ge=0, description="The same seed gives the same result. At first, 0."
    )


class SampleOptions(CrawlLimits):
    seeds: list[str] = Field(
        default=[],
        description="The URLs to start from. With none, the crawl runs as it last did: it "
        "resumes if it was interrupted, and is crawled again if it had ended.",
    )
    every: Annotated[str | None, Flag(metavar="PERIOD")] = Field(
        default=None,
        description="Crawl again this often while the UI runs: 12h, 7d and so on, or never.",
    )
    feeds_to: Annotated[str | None, Flag(metavar="DATASET")] = Field(
        default=None, description="The dataset that advertised feeds are added to."
    )
    restart: bool = Field(
        default=False, description="Replace what the crawl holds, once a seed has given a page."
    )


class WalkOptions(SampleOptions):
    steps: int | None = Field(
        default=None, ge=1, description="Steps of a random walk, of all walkers. At first, 5,000."
    )
    walkers: int | None = Field(
        default=None, ge=1, le=128, description="Walkers that step side by side. At first, 8."
    )


class CrawlArguments(FetchArguments):
    """A run's options, made whole. The hosts of its ``seeds`` are in scope, and may be private."""

    name: str
    seeds: list[str]
    scope: str = "host"
    max_pages: int | None = None
    max_depth: int | None = None
    seed: int = 0
    # The seeds that were not given in their canonical spelling, by that spelling.
    typed_seeds: dict[str, str] = Field(default={})

    _check_name = field_validator("name")(checked_name)
    _check_scope = field_validator("scope")(checked_scope)

    @model_validator(mode="before")
    @classmethod
    def _with_canonical_seeds(cls, values: dict[str, Any]) -> dict[str, Any]:
        typed = {seed_url(seed): seed_url(seed, as_typed=True) for seed in values["seeds"]}
        others = {url: address for url, address in typed.items() if address != url}
        return values | {"seeds": [*typed], "typed_seeds": values.get("typed_seeds", {}) | others}


class Strategy(StrEnum):
    BFS = "bfs"
    MULTI_SEED = "multi-seed"
    RANDOM_WALK = "random-walk"


class SampleArguments(CrawlArguments):
    strategy: Strategy = Strategy.BFS
    steps: int = 5000
    walkers: int = 8
    every_seconds: int | None = None
    feeds_to: str | None = None
    restart: bool = False


def sample_arguments(
    name: str, strategy: Strategy, given: Mapping[str, Any], stored: Mapping[str, Any]
) -> SampleArguments:
    """Make a run's arguments of ``given`` alone if it has seeds, and else amend the last run's.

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
