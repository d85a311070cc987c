"""Finds the adapter for a feed, and the platform of a handle."""

import os
import re
from dataclasses import dataclass
from urllib.parse import unquote

from nextpoll.errors import NextpollError
from nextpoll.feeds.listings import Reading
from scrapers.platforms.adapter import Adapter
from scrapers.platforms.api import ApiAdapter
from scrapers.platforms.bluesky import BlueskyAdapter
from scrapers.platforms.facebook import FacebookAdapter
from scrapers.platforms.listings import ListingAdapter
from scrapers.platforms.mastodon import MastodonAdapter
from scrapers.platforms.web import WebAdapter
from scrapers.platforms.x import XAdapter
from scrapers.platforms.youtube import YouTubeAdapter
from warehouse.polling.schedules import Watched
from warehouse.workspace import Workspace

# Mastodon comes last, as its addresses can be on any host.
APIS: dict[str, type[ApiAdapter]] = {
    api.platform: api
    for api in (BlueskyAdapter, YouTubeAdapter, XAdapter, FacebookAdapter, MastodonAdapter)
}


class Adapters:
    """The adapters, with the workspace's settings and the environment's secrets."""

    def __init__(self, workspace: Workspace) -> None:
        self._settings = workspace.config.platforms
        self._web = WebAdapter()
        self._apis: dict[tuple[str, str | None], ApiAdapter] = {}

    def get(self, platform: str, base_url: str | None = None) -> Adapter:
        return self._web if platform == WebAdapter.platform else self.api(platform, base_url)

    def of(self, feed: Watched) -> Adapter:
        if feed.reading:
            return ListingAdapter(Reading(feed.reading), feed.selector)
        return self.get(feed.schedule.platform, feed.base_url)

    def api(self, platform: str, base_url: str | None = None) -> ApiAdapter:
        if platform not in APIS:
            raise NextpollError(
                f"{platform!r} is not a platform. Use one of {', '.join(sorted(APIS))}."
            )
        if (platform, base_url) not in self._apis:
            settings = getattr(self._settings, platform)
            self._apis[platform, base_url] = APIS[platform](base_url, settings, os.environ)
        return self._apis[platform, base_url]


@dataclass(frozen=True, slots=True)
class Handle:
    platform: str
    name: str
    base_url: str | None = None


def recognise(text: str) -> Handle | None:
    """Return the account that a handle, a profile's address or ``PLATFORM:NAME`` stands for.

    Any site can have an address like Mastodon's ``https://HOST/@NAME``, so that one is a guess.
    """
    prefix, _, rest = text.partition(":")
    named = prefix.lower() if prefix.lower() in APIS and rest else None
    for platform in [named] if named else APIS:
        for pattern in APIS[platform].handle_patterns:
            if match := re.fullmatch(pattern, rest if named else text, re.IGNORECASE):
                return Handle(platform, unquote(match["name"]), match.groupdict().get("host"))
    return Handle(named, rest) if named else None
