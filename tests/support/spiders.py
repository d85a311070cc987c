"""Runs a spider in the test's own process, which saves starting one."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from scrapers.fetching import child
from scrapers.fetching.settings import FetchArguments
from scrapers.fetching.spider import Spider


def run_here(workspace, spider, arguments, messages=None):
    """The spider's result. What it says and warns of is appended to ``messages``."""
    said = [] if messages is None else messages
    running = child.run(workspace, spider, arguments, lambda _, text: said.append(text))
    # In a thread, since the browser fixture keeps an event loop running in this one.
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(asyncio.run, running).result()
    finally:
        pool.shutdown(wait=False)


def with_spider(workspace, work, delay=0, allow_private=("127.0.0.1",)):
    """The result of ``await work(spider)``."""

    class Probe(Spider):
        name = "probe"

        async def run(self):
            return await work(self)

    return run_here(workspace, Probe, FetchArguments(delay=delay, allow_private=allow_private))
