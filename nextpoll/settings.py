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
from nextpoll.times import MINUTE

PRODUCT_TOKEN = "nextpoll"

Platform = Literal["web", "mastodon", "bluesky", "youtube", "x", "facebook"]
PollsPerFeedDay = Annotated[float, Field(ge=1 / 7, le=144)]
Method = Literal["adaptive", "semantic", "published"]
Mode = Literal["partial", "full", "bundle-limit"]


class SettingsSection(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class HostSettings(SettingsSection):
    delay_seconds: NonNegativeFloat | None = Field(
        default=None, description="Replaces the usual delay for this host."
    )
    user_agent: str | None = Field(
        default=None,
        pattern=r"^[ -~]+$",
        description="Replaces the usual user agent for this host.",
    )


class FetchSettings(SettingsSection):
    delay_seconds: NonNegativeFloat = Field(
        default=1, description="The time between requests to one server, when --delay is not given."
    )
    timeout_seconds: PositiveFloat = Field(
        default=30, description="The longest time for a whole response."
    )
    max_megabytes: PositiveInt = Field(
        default=32, description="The largest response, both before and after decompression."
    )
    max_redirects: PositiveInt = Field(default=10, description="The most redirects in a row.")
    allow_private: list[str] = Field(
        default=[], description="Hosts and networks with private addresses that may be fetched."
    )
    contact: str = Field(
        default="",
        pattern=r"^[ -~]*$",
        description="A URL or mail address for the user agent, so that site owners can reach you.",
    )
    hosts: dict[Annotated[str, Field(pattern=r"^[^\s/@*]+$")], HostSettings] = {}

    @property
    def user_agent(self) -> str:
        contact = f"; +{self.contact}" if self.contact else ""
        return f"{PRODUCT_TOKEN}/{version('nextpoll')} (feed poller and research crawler{contact})"


class PollSettings(SettingsSection):
    budget: PollsPerFeedDay | None = Field(
        default=None,
        description="Requests per feed per day. By default it is the plan's, or 6 without a plan.",
    )
    budgets: dict[Platform, PollsPerFeedDay] = Field(
        default={}, description="The budgets of single platforms, such as { web = 12, x = 2 }."
    )
    hold_budget: bool = Field(
        default=True,
        description="Adjust the price of a poll to hold the budget. If false, it stays fixed.",
    )
    probes: bool = Field(
        default=True,
        description="Ask about many accounts in one request, where the platform allows that.",
    )
    objective: Literal["posts", "feeds"] | None = Field(
        default=None,
        description="The mean delay to minimise. By default it is the plan's, or else posts.",
    )
    max_pages: PositiveInt = Field(default=100, description="The most pages that one poll reads.")
    overlap_hours: NonNegativeFloat = Field(
        default=24,
        description="How far an unconditional poll reads back, to find posts that appeared late.",
    )
    max_cache_hours: NonNegativeFloat = Field(
        default=24,
        description="The longest cache lifetime or ttl that is honoured. 0 ignores them.",
    )
    stall_minutes: PositiveFloat = Field(
        default=60,
        description="Collection counts as stopped when no poll has succeeded for this long.",
    )
    keep_poll_days: PositiveFloat = Field(
        default=14, description="How long the log of requests is kept."
    )
    keep_run_days: PositiveFloat = Field(
        default=7, description="How long Dagster's automatic runs are kept."
    )

    callback_url: str | None = Field(
        default=None,
        pattern=r"^https?://[^\s?#]+$",
        description="The address at which hubs reach the web app. Setting it switches push on.",
    )
    safety_net_hours: PositiveFloat = Field(
        default=12,
        description="The shortest interval between polls of a feed whose posts are pushed.",
    )
    youtube_hub: str = Field(
        default="https://pubsubhubbub.appspot.com/subscribe",
        description="The hub that pushes YouTube's channels.",
    )
    youtube_topic: str = Field(
        default="https://www.youtube.com/xml/feeds/videos.xml?channel_id={channel_id}",
        description="A channel's topic at that hub.",
    )

    @property
    def stall_seconds(self) -> float:
        return self.stall_minutes * MINUTE


class PlatformSettings(SettingsSection):
    base_url: str | None = Field(
        default=None, description="The server to ask, where it is not the platform's usual one."
    )
    limits: dict[str, PositiveInt] = Field(
        default={},
        description="Requests per window, by name. They bind even if the server allows more.",
    )
    batch: PositiveInt | None = Field(
        default=None,
        description="The accounts in one probe, if fewer than the platform allows. With 1, its "
        "accounts are not probed.",
    )
    max_requests: NonNegativeInt | None = Field(
        default=None, description="The most requests in one cap_period."
    )
    max_dollars: NonNegativeFloat | None = Field(
        default=None, description="The most money to spend in one cap_period."
    )
    cap_period: Literal["day", "month", "ever"] = Field(
        default="month", description="The period of these two caps, in UTC."
    )


class BlueskySettings(PlatformSettings):
    jetstream: str | None = Field(
        default=None,
        pattern=r"^wss?://[^\s?#@]+$",
        description="The wss:// address of a Jetstream. 'nextpoll poll' then listens to it, and "
        "stores posts within seconds.",
    )


class XSettings(PlatformSettings):
    spelling: Literal["tweet", "post"] = Field(
        default="tweet",
        description="Ask for tweet.fields, as X's guides do, or for post.fields, as its SDK does.",
    )
    dollars_per_post: NonNegativeFloat = Field(
        default=0.005, description="What X bills for a post."
    )
    dollars_per_user: NonNegativeFloat = Field(
        default=0.010, description="What X bills for a profile."
    )


class PlatformsSettings(SettingsSection):
    mastodon: PlatformSettings = PlatformSettings()
    bluesky: BlueskySettings = BlueskySettings()
    youtube: PlatformSettings = PlatformSettings()
    x: XSettings = XSettings()
    facebook: PlatformSettings = PlatformSettings()


class Retention(SettingsSection):
    raw_days: NonNegativeFloat = Field(
        default=30,
        description="How long the responses of discover and collect are kept. 0 keeps none.",
    )
    text_days: dict[Platform, NonNegativeFloat] = Field(
        default={},
        description="How long a platform's text stays, such as { youtube = 30 }.",
    )


class CrawlSettings(SettingsSection):
    max_page_megabytes: PositiveFloat = Field(
        default=10, description="The largest page, after decompression."
    )
    max_crawl_delay_seconds: NonNegativeFloat = Field(
        default=120,
        description="A host whose robots.txt asks for a longer Crawl-delay is not crawled.",
    )


class RevisitSettings(SettingsSection):
    min_interval_hours: NonNegativeFloat = Field(
        default=6, description="The schedule fetches no page or sitemap more often than this."
    )
    max_interval_days: PositiveFloat = Field(
        default=30,
        description="Every page is checked at least this often, whatever its sitemap says.",
    )
    policy: str = Field(
        default="ttl-1.2", description="The polling policy for pages whose sitemap gives no hint."
    )


class StudySection(SettingsSection):
    keep: NonNegativeInt = Field(
        default=10,
        description="How many unlabelled studies of a dataset stay, besides the live one.",
    )
    policies: list[str] = Field(
        default=[],
        description="Policies for every study: FILE.py:FUNCTION, MODULE:FUNCTION or a name.",
    )


class WorkerSettings(SettingsSection):
    silence_seconds: PositiveInt = Field(
        default=30, description="A worker counts as dead after so long without a sign."
    )
    attempts: PositiveInt = Field(
        default=3, description="A step that kills so many workers fails its run."
    )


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
    story_weights: Weights = Field(
        default=Weights(time=0.1, words=0.05, urls=0.3, hashtags=0.25, references=0.3),
        description="What counts in choosing a post's story. The five weights sum to 1.",
    )
    parent_weights: Weights = Field(
        default=Weights(time=0.1, words=0.3, urls=0.2, hashtags=0.1, references=0.3),
        description="What counts in choosing a post's parent.",
    )
    threshold: NonNegativeFloat = Field(
        default=0.2, description="The score that a post needs to join a story."
    )
    time_unit_seconds: PositiveFloat = Field(
        default=3600.0, description="The unit in which the time between two posts is measured."
    )


class GroupingSettings(SettingsSection):
    """The settings on which story trees depend."""

    method: Method = Field(default="adaptive", description="How posts are compared.")
    model: str = Field(
        default="Xenova/all-MiniLM-L6-v2",
        min_length=1,
        description="The semantic method's model, on the Hugging Face hub or in a folder.",
    )
    mode: Mode = Field(default="partial", description="Which stories stay open to new posts.")
    pool_size: int = Field(
        default=10_000, ge=1, le=1_000_000, description="How many stories are kept in memory."
    )
    bundle_limit: int = Field(
        default=1000, ge=2, le=10**9, description="The most posts in a story, in bundle-limit mode."
    )
    strictness: float = Field(
        default=1.0,
        ge=0.1,
        le=10,
        description="Above 1 gives narrower stories, and below 1 wider ones.",
    )
    published: PublishedSettings = PublishedSettings()


class Ranking(SettingsSection):
    alpha: NonNegativeFloat = Field(
        default=0.6, description="The weight of the text in a story's rank."
    )
    beta: NonNegativeFloat = Field(
        default=0.25,
        description="The weight of shared hashtags and links. Recency has the rest of 1.",
    )
    half_life_hours: PositiveFloat = Field(
        default=48.0, description="The age at which a story's recency counts half."
    )

    @model_validator(mode="after")
    def _leave_a_rest(self) -> Self:
        if self.alpha + self.beta > 1 + 1e-9:
            raise ValueError("alpha + beta must be at most 1")
        return self


class StorySettings(GroupingSettings):
    regroup_limit: NonNegativeInt = Field(
        default=100_000,
        description="A dataset of up to so many posts is regrouped when a post arrives late.",
    )
    search: Ranking = Ranking()


class MonitorSettings(SettingsSection):
    public_url: str | None = Field(
        default=None,
        pattern=r"^https?://[^\s?#]+$",
        description="Where colleagues reach the web app, for the links in alerts.",
    )
    dagster_url: str | None = Field(
        default=None,
        pattern=r"^https?://[^\s?#]+$",
        description="Where colleagues reach the Dagster UI.",
    )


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
