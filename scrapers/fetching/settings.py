"""What users can set about fetching, and the Scrapy settings that follow from it."""

from importlib.metadata import version
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

PRODUCT_TOKEN = "nextpoll"
MEGABYTE = 2**20


class FetchArguments(BaseModel):
    """What every spider is told. Subclass it, in a module that does not import Scrapy."""

    delay: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    allow_private: list[str] = []


class FetchSettings(BaseModel):
    """The ``[fetching]`` section of ``nextpoll.toml``."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    delay_seconds: float = Field(default=1, ge=0)
    timeout_seconds: float = Field(default=30, gt=0)
    max_megabytes: int = Field(default=32, gt=0)
    max_redirects: int = Field(default=10, gt=0)
    allow_private: list[str] = []
    # A URL or mail address for the user agent, where site owners can reach the operator.
    contact: str = Field(default="", pattern=r"^[ -~]*$")

    def delay_for(self, arguments: FetchArguments) -> float:
        return self.delay_seconds if arguments.delay is None else arguments.delay

    @property
    def user_agent(self) -> str:
        contact = f"; +{self.contact}" if self.contact else ""
        return f"{PRODUCT_TOKEN}/{version('nextpoll')} (feed poller and research crawler{contact})"


def scrapy_settings(settings: FetchSettings, delay: float) -> dict[str, Any]:
    handler = "scrapers.fetching.handler.GuardedHandler"
    return {
        "TWISTED_REACTOR_ENABLED": False,
        # The lists of components replace Scrapy's, which open consoles on local ports, read
        # file: URLs, keep cookies, and retry where callers must count every request.
        "DOWNLOAD_HANDLERS": {
            **dict.fromkeys(("data", "file", "ftp", "s3")),
            **dict.fromkeys(("http", "https"), handler),
        },
        "DOWNLOADER_MIDDLEWARES_BASE": {
            "scrapers.fetching.middlewares.BoundedDecompression": 590,
            "scrapers.fetching.middlewares.SafeRedirects": 600,
        },
        "EXTENSIONS_BASE": {"scrapy.extensions.throttle.AutoThrottle": 0},
        "SPIDER_MIDDLEWARES_BASE": {},
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
        "LOG_ENABLED": False,
        "LOG_VERSIONS": [],
        "USER_AGENT": settings.user_agent,
        "DOWNLOAD_TIMEOUT": settings.timeout_seconds,
        "DOWNLOAD_MAXSIZE": settings.max_megabytes * MEGABYTE,
        "DOWNLOAD_WARNSIZE": 0,
        "REDIRECT_MAX_TIMES": settings.max_redirects,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 2 if delay else 8,
        "DOWNLOAD_DELAY": delay,
        "DOWNLOAD_DELAY_JITTER": 0,
        "AUTOTHROTTLE_ENABLED": delay > 0,
        "AUTOTHROTTLE_START_DELAY": delay,
        "AUTOTHROTTLE_MAX_DELAY": max(30, delay),
        "AUTOTHROTTLE_TARGET_CONCURRENCY": 2,
    }
