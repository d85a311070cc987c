"""What every spider is told, and the Scrapy settings that follow from ``[fetching]``."""

from typing import Any

from nextpoll.options import FetchOptions
from nextpoll.settings import FetchSettings

MEGABYTE = 2**20


class FetchArguments(FetchOptions):
    """What every spider is told. Subclass it, in a module that does not import Scrapy."""

    def delay_under(self, settings: FetchSettings) -> float:
        return settings.delay_seconds if self.delay is None else self.delay


def scrapy_settings(settings: FetchSettings) -> dict[str, Any]:
    return {
        "TWISTED_REACTOR_ENABLED": False,
        # Scrapy's own components would open consoles on local ports, read file: URLs, keep
        # cookies, and retry where callers must count every request.
        "DOWNLOADER_MIDDLEWARES_BASE": {},
        "EXTENSIONS_BASE": {},
        "SPIDER_MIDDLEWARES_BASE": {},
        "DOWNLOAD_HANDLERS": dict.fromkeys(("data", "file", "ftp", "s3", "http", "https")),
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
        "LOG_ENABLED": False,
        "LOG_VERSIONS": [],
        "USER_AGENT": settings.user_agent,
        "DOWNLOAD_TIMEOUT": settings.timeout_seconds,
        "DOWNLOAD_MAXSIZE": settings.max_megabytes * MEGABYTE,
        "DOWNLOAD_WARNSIZE": 0,
        "REDIRECT_MAX_TIMES": settings.max_redirects,
    }
