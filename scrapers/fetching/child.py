"""The process that a spider runs in. ``scrapers.fetching.process`` starts it."""

import asyncio
import contextlib
import gc
import json
import logging
import os
import pkgutil
import signal
import sys
import threading
import traceback
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from dagster_pipes import DAGSTER_PIPES_CONTEXT_ENV_VAR, open_dagster_pipes
from scrapy.crawler import AsyncCrawlerRunner

from nextpoll import terminal
from nextpoll.errors import users_mistake
from scrapers.fetching.credentials import redact
from scrapers.fetching.settings import scrapy_settings
from scrapers.fetching.spider import Report, Spider
from warehouse.workspace import Workspace

# Names resolve in threads, and one that hangs must not hold up the rest.
_THREADS = 64
# Connections that a stop leaves open are complained of in the terminal.
_CLOSING_SECONDS = 2


async def run(
    workspace: Workspace, kind: type[Spider[Any]], arguments: Any, report: Report
) -> Mapping[str, Any]:
    """Run a spider on the current event loop."""
    runner = AsyncCrawlerRunner(scrapy_settings(workspace.config.fetching))
    crawler = runner.create_crawler(kind)
    crawl = runner.crawl(crawler, workspace, arguments, report)
    try:
        await asyncio.shield(crawl)
    except asyncio.CancelledError:
        if isinstance(crawler.spider, Spider) and crawler.spider.task:
            crawler.spider.writer.stop_waiting()
            crawler.spider.task.cancel()
            await asyncio.wait([crawler.spider.task])
            await asyncio.wait([crawl], timeout=_CLOSING_SECONDS)
        raise
    assert isinstance(crawler.spider, Spider) and crawler.spider.task
    return crawler.spider.task.result()


async def _run_job(job: Mapping[str, Any], report: Report) -> Mapping[str, Any]:
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task
    loop.set_default_executor(ThreadPoolExecutor(_THREADS))
    signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(task.cancel))
    kind = pkgutil.resolve_name(job["spider"])
    arguments = kind.arguments_model.model_validate(job["arguments"])
    gc.freeze()
    # The loop gives up the interpreter at every read, and must get it back soon from a parser.
    sys.setswitchinterval(0.001)
    with contextlib.closing(Workspace.from_environment()) as workspace:
        return await run(workspace, kind, arguments, report)


@contextlib.contextmanager
def _reporting() -> Iterator[Report]:
    """Report to the terminal and, under an asset, to the run's log in the UI."""
    under_asset = DAGSTER_PIPES_CONTEXT_ENV_VAR in os.environ
    with open_dagster_pipes() if under_asset else contextlib.nullcontext() as pipes:

        def report(level: str, message: str) -> None:
            with contextlib.suppress(OSError):  # A full disk must not end the wait for space.
                (terminal.warn if level == "warning" else terminal.say)(message)
                if pipes:
                    getattr(pipes.log, level)(message)

        yield report


def _die_with_parent() -> None:
    """End this process when its standard input closes, as it does however the parent ends."""
    os.read(0, 1)
    os._exit(1)


def _allow_many_sockets() -> None:
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 10_000)), hard))


def _new_loop() -> asyncio.AbstractEventLoop:
    """Make uvloop's loop where there is one, which spends less CPU time on each request."""
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()


def main() -> None:
    # Imports and requests in flight make many objects, which the default would keep scanning.
    gc.set_threshold(20_000)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent gets Ctrl-C too, and stops us.
    job = json.loads(sys.stdin.readline())
    threading.Thread(target=_die_with_parent, daemon=True).start()
    _allow_many_sockets()
    logging.getLogger("scrapy").setLevel(logging.CRITICAL + 1)  # Its messages quote whole URLs.
    outcome: dict[str, Any]
    with _reporting() as report, contextlib.redirect_stdout(sys.stderr):
        try:
            with asyncio.Runner(loop_factory=_new_loop) as runner:
                outcome = {"result": runner.run(_run_job(job, report))}
        except asyncio.CancelledError:
            outcome = {"mistake": "Fetching was stopped. Run it again to resume."}
        except Exception as error:
            mistake = users_mistake(error)
            kind, text = ("mistake", str(mistake)) if mistake else ("bug", traceback.format_exc())
            outcome = {kind: redact(text)}
    json.dump(outcome, sys.stdout)
    gc.freeze()  # Python would search all the libraries for garbage as it exits.


if __name__ == "__main__":
    main()
