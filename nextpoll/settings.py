"""The model of ``nextpoll.toml``, a section to a class. Every command loads it: import lightly."""

import difflib
import math
import tomllib
from collections.abc import Iterator
from functools import lru_cache
from importlib.metadata import version
from typing import Annotated, Any, Literal, Self, get_args, get_origin

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from nextpoll.errors import NextpollError

PRODUCT_TOKEN = "nextpoll"

Platform = Literal["web", "mastodon", "bluesky", "youtube", "x", "facebook"]
PollsPerFeedDay = Annotated[float, Field(ge=1 / 7, le=144)]
Method = Literal["adaptive", "semantic", "published"]
Mode = Literal["partial", "full", "bundle-limit"]


class SettingsSection(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class HostSettings(SettingsSection):
    delay_seconds: NonNegativeFloat | None = None
    user_agent: str | None = Field(default=None, pattern=r"^[ -~]+$")


class FetchSettings(SettingsSection):
    delay_seconds: NonNegativeFloat = 1
    timeout_seconds: PositiveFloat = 30
    max_megabytes: PositiveInt = 32
    max_redirects: PositiveInt = 10
    allow_private: list[str] = []
    # A URL or mail address for the user agent, where site owners can reach the operator.
    contact: str = Field(default="", pattern=r"^[ -~]*$")
    # By host, or by host and port.
    hosts: dict[Annotated[str, Field(pattern=r"^[^\s/@*]+$")], HostSettings] = {}

    @property
    def user_agent(self) -> str:
        contact = f"; +{self.contact}" if self.contact else ""
        return f"{PRODUCT_TOKEN}/{version('nextpoll')} (feed poller and research crawler{contact})"


class PollSettings(SettingsSection):
    budget: PollsPerFeedDay | None = None
    budgets: dict[Platform, PollsPerFeedDay] = {}
    hold_budget: bool = True
    objective: Literal["posts", "feeds"] | None = None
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


class PlatformSettings(SettingsSection):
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


class PlatformsSettings(SettingsSection):
    mastodon: PlatformSettings = PlatformSettings()
    bluesky: PlatformSettings = PlatformSettings()
    youtube: PlatformSettings = PlatformSettings()
    x: XSettings = XSettings()
    facebook: PlatformSettings = PlatformSettings()


class Retention(SettingsSection):
    # 0 keeps none.
    raw_days: NonNegativeFloat = 30
    # Text is kept for good unless its platform is named here.
    text_days: dict[Platform, NonNegativeFloat] = {}


class CrawlSettings(SettingsSection):
    max_page_megabytes: PositiveFloat = 10
    max_crawl_delay_seconds: NonNegativeFloat = 120


class RevisitSettings(SettingsSection):
    min_interval_hours: NonNegativeFloat = 6
    max_interval_days: PositiveFloat = 30
    policy: str = "ttl-1.2"


class StudySection(SettingsSection):
    # How many unlabelled studies of a dataset stay. The live one stays in any case.
    keep: NonNegativeInt = 10
    # Further policies for every study: "FILE.py:FUNCTION", "MODULE:FUNCTION", or a name.
    policies: list[str] = []


class WorkerSettings(SettingsSection):
    silence_seconds: PositiveInt = 30
    attempts: PositiveInt = 3


class Weights(SettingsSection):
    time: NonNegativeFloat
    words: NonNegativeFloat
    urls: NonNegativeFloat
    hashtags: NonNegativeFloat
    references: NonNegativeFloat

    @model_validator(mode="after")
    def _sum_to_one(self) -> Self:
        total = sum(self.model_dump().values())
        if not math.isclose(total, 1, abs_tol=1e-3):
            raise ValueError(f"the five weights must sum to 1, not {total:g}")
        return self


class PublishedSettings(SettingsSection):
    story_weights: Weights = Weights(time=0.1, words=0.05, urls=0.3, hashtags=0.25, references=0.3)
    parent_weights: Weights = Weights(time=0.1, words=0.3, urls=0.2, hashtags=0.1, references=0.3)
    threshold: NonNegativeFloat = 0.2
    time_unit_seconds: PositiveFloat = 3600.0


class GroupingSettings(SettingsSection):
    """The settings on which story trees depend."""

    method: Method = "adaptive"
    model: str = Field(default="Xenova/all-MiniLM-L6-v2", min_length=1)
    mode: Mode = "partial"
    pool_size: int = Field(default=10_000, ge=1, le=1_000_000)
    bundle_limit: int = Field(default=1000, ge=2, le=10**9)
    strictness: float = Field(default=1.0, ge=0.1, le=10)
    published: PublishedSettings = PublishedSettings()


class Ranking(SettingsSection):
    """A search weighs text by alpha, shared tags and links by beta, and recency by the rest."""

    alpha: NonNegativeFloat = 0.6
    beta: NonNegativeFloat = 0.25
    half_life_hours: PositiveFloat = 48.0

    @model_validator(mode="after")
    def _leave_a_rest(self) -> Self:
        if self.alpha + self.beta > 1 + 1e-9:
            raise ValueError("alpha + beta must be at most 1")
        return self


class StorySettings(GroupingSettings):
    regroup_limit: NonNegativeInt = 100_000
    search: Ranking = Ranking()


class MonitorSettings(SettingsSection):
    # Where colleagues reach the web app, for the links in alerts, and where they reach Dagster.
    public_url: str | None = Field(default=None, pattern=r"^https?://[^\s?#]+$")
    dagster_url: str | None = Field(default=None, pattern=r"^https?://[^\s?#]+$")


class Settings(SettingsSection):
    """The whole file, with a field for each section."""

    fetching: FetchSettings = FetchSettings()
    study: StudySection = StudySection()
    polling: PollSettings = PollSettings()
    platforms: PlatformsSettings = PlatformsSettings()
    retention: Retention = Retention()
    crawling: CrawlSettings = CrawlSettings()
    phrases: RevisitSettings = RevisitSettings()
    workers: WorkerSettings = WorkerSettings()
    stories: StorySettings = StorySettings()
    monitor: MonitorSettings = MonitorSettings()


@lru_cache(maxsize=1)
def parse_settings(content: bytes, file_name: str) -> Settings:
    """Read the file's content, or say in one line what is wrong with it."""
    try:
        return Settings.model_validate(tomllib.loads(content.decode("utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise NextpollError(f"{file_name} is not valid TOML: {error}. Correct it.") from error
    except ValidationError as error:
        # A misspelt key comes first, as it also makes the right one missing.
        first = min(error.errors(), key=lambda each: each["type"] == "missing")
        path = tuple(str(part) for part in first["loc"] if part != "[key]")
        is_a_name = first["type"] == "extra_forbidden" or "[key]" in first["loc"]
        if path[:2] == ("fetching", "hosts") and is_a_name:
            raise NextpollError(
                f"{file_name}: {'.'.join(path)!r} is not a known name. Start the section with a "
                'line like [fetching.hosts."example.org"], and set delay_seconds or user_agent.'
            ) from error
        if is_a_name:
            raise NextpollError(f"{file_name}: {_unknown(path)}") from error
        cause = first["msg"].removeprefix("Value error, ")
        if first["type"] == "model_type":
            cause = f"This is a section, which starts with the line [{'.'.join(path)}]"
        key = ".".join(path)
        raise NextpollError(f"{file_name}: {key}: {cause}. Correct or remove it.") from error


def _unknown(path: tuple[str, ...]) -> str:
    """Say that the name does not exist, and which one was probably meant."""
    *section, name = path
    known = list(_names(Settings))
    beside = [each[-1] for each in known if list(each[:-1]) == section]
    elsewhere = [".".join(each) for each in known if each[-1] == name]
    near = difflib.get_close_matches(name.lower(), beside, n=1)
    if len(elsewhere) == 1:
        remedy = f"Did you mean {elsewhere[0]}?"
    elif near:
        remedy = f"Did you mean {'.'.join([*section, *near])}?"
    else:
        remedy = f"Did you mean {' or '.join(elsewhere)}?" if elsewhere else ""
    shown = ".".join(part if part.isprintable() else repr(part) for part in path)
    return f"{shown} is not a known name. " + (remedy or f"Use one of {', '.join(beside)}.")


def _names(kind: Any) -> Iterator[tuple[str, ...]]:
    """Yield the path of every section and key that a value of this type may hold."""
    if get_origin(kind) is dict and get_origin(get_args(kind)[0]) is Literal:
        yield from ((key,) for key in get_args(get_args(kind)[0]))
    elif isinstance(kind, type) and issubclass(kind, SettingsSection):
        for name, field in kind.model_fields.items():
            yield (name,)
            yield from ((name, *rest) for rest in _names(field.annotation))
