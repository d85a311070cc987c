"""Asks hubs for new subscriptions, and for renewals before a lease ends."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import scrapy

from nextpoll.settings import PollSettings
from scrapers.fetching.errors import FetchError
from scrapers.fetching.guard import server_of
from scrapers.fetching.spider import Spider
from scrapers.polling.websub import subscription_form
from warehouse.polling.subscriptions import (
    Subscription,
    due_subscriptions,
    note_error,
    note_request,
)

_MOST_AT_A_TIME = 100
_FORM = {"Content-Type": "application/x-www-form-urlencoded"}


async def renew_subscriptions(
    spider: Spider[Any], dataset: str, settings: PollSettings, now: Callable[[], int]
) -> None:
    if not settings.callback_url:
        return
    writer = spider.writer

    async def ask(queue: list[Subscription]) -> None:
        silence = None
        for subscription in queue:
            if not await writer.write(note_request, subscription, now()):
                continue
            try:
                problem = silence or await _request(spider, settings, subscription)
            except FetchError as error:
                problem = silence = str(error)  # The hub's other feeds need not wait for the same.
            if problem:
                await writer.write(note_error, subscription, problem)

    by_hub = defaultdict(list)
    for subscription in await writer.read(due_subscriptions, dataset, now(), _MOST_AT_A_TIME):
        by_hub[server_of(subscription.hub_url)].append(subscription)
    await asyncio.gather(*map(ask, by_hub.values()))


async def _request(spider: Spider[Any], settings: PollSettings, wanted: Subscription) -> str | None:
    """Asks the hub, and returns what went wrong, if anything."""
    form = subscription_form(settings, wanted)
    try:
        request = scrapy.Request(
            wanted.hub_url, method="POST", headers=_FORM, body=form, meta={"keep_method": True}
        )
    except ValueError:
        return "the hub's address is not a valid URL"
    status = (await spider.fetch(request)).status
    return None if 200 <= status < 300 else f"the hub answered {status}"
