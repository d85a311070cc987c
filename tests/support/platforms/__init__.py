"""Strict local doubles of the five platforms' APIs. ``base.Double`` says how to use them."""

from tests.support.platforms.base import Account, Clock, Entry, Reply, account
from tests.support.platforms.bluesky import BlueskyDouble
from tests.support.platforms.facebook import FacebookDouble
from tests.support.platforms.mastodon import MastodonDouble
from tests.support.platforms.x import XDouble
from tests.support.platforms.youtube import YouTubeDouble

DOUBLES = {
    double.platform: double
    for double in (MastodonDouble, BlueskyDouble, YouTubeDouble, XDouble, FacebookDouble)
}

__all__ = ["DOUBLES", "Account", "Clock", "Entry", "Reply", "account"]
