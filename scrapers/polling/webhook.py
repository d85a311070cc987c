"""Tells a webhook that collection has stopped."""

import json
import os
from collections.abc import Mapping
from typing import Any

import scrapy

from nextpoll.errors import NextpollError
from scrapers.fetching.errors import FetchError
from scrapers.fetching.spider import Spider
from scrapers.polling.settings import WEBHOOK_VARIABLE, AlertArguments


class WebhookSpider(Spider[AlertArguments]):
    """Posts one alert. The result's ``problem`` is None if the alert was taken."""

    name = "webhook"
    arguments_model = AlertArguments

    async def run(self) -> Mapping[str, Any]:
        url = os.environ[WEBHOOK_VARIABLE].strip()
        body = json.dumps({"text": self.arguments.text, "dataset": self.arguments.dataset})
        try:
            self.guard.allow([url])
            request = scrapy.Request(
                url, method="POST", headers={"Content-Type": "application/json"}, body=body
            )
            status = (await self.fetch(request)).status
        except (NextpollError, ValueError):
            return {"problem": f"{WEBHOOK_VARIABLE} is not a URL"}
        except FetchError as error:
            return {"problem": str(error)}
        return {"problem": None if 200 <= status < 300 else f"it answered {status}"}
