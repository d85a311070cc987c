"""A spider that ends as it is told to."""

import asyncio

from nextpoll.errors import NextpollError
from scrapers.fetching.settings import FetchArguments
from scrapers.fetching.spider import Spider
from warehouse.holders import this_process

SPIDER = "tests.scrapers.fetching.scripted:Scripted"


class Script(FetchArguments):
    ending: str


class Scripted(Spider):
    name = "scripted"
    arguments_model = Script

    async def run(self):
        self.warn("slow http://host/?key=s3cret")
        if self.arguments.ending == "mistake":
            raise NextpollError("No such feed. Add it.")
        if self.arguments.ending == "bug":
            raise KeyError("http://host/?key=s3cret")
        if self.arguments.ending == "never":
            self.say(this_process())
            await asyncio.Event().wait()
        return {"pages": 3}
