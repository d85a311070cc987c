"""The process in which a worker takes part in another machine's collection or polling."""

import json
import os
import sys
import threading
import time
from contextlib import suppress
from typing import Any

import psutil
from pydantic import ConfigDict

from nextpoll.errors import NextpollError
from scrapers.fetching.process import SpiderCrashedError, run_spider
from scrapers.fetching.settings import FetchArguments
from warehouse.broker import Broker, unique_name
from warehouse.workspace import Workspace

_LOOK_AGAIN_SECONDS = 0.5


class _PassedOn(FetchArguments):
    model_config = ConfigDict(extra="allow")


def _stop_when_unwanted(broker: Broker, call: str, worker_pid: int) -> None:
    """Have the spider hand back its work when either the caller or this worker has ended."""
    while True:
        time.sleep(_LOOK_AGAIN_SECONDS)
        with suppress(broker.Unavailable, psutil.Error):
            gone = os.getppid() != worker_pid or not broker.is_present("caller", call)
            if gone and (spiders := psutil.Process().children()):
                spiders[0].terminate()
                return


def main(call: str, worker: str, job: dict[str, Any], worker_pid: int) -> None:
    workspace = Workspace.from_environment()
    broker, name = Broker(workspace), unique_name(worker)
    watch = threading.Thread(target=_stop_when_unwanted, args=(broker, call, worker_pid))
    watch.daemon = True
    with broker.presence("helper", name):
        broker.answer(call, name, {"problem": "it died."})
        if not broker.is_present("call", call):  # Too late: the caller may not have seen us.
            broker.answer(call, name, {})
            return
        watch.start()
        try:
            result = run_spider(workspace, job["spider"], _PassedOn(**job["arguments"]))
            broker.answer(call, name, {"result": result})
        except (NextpollError, SpiderCrashedError) as error:
            broker.answer(call, name, {"problem": str(error)})


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main(*json.loads(sys.argv[1]))
