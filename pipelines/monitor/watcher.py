"""Follows the warehouse: keeps the search index current, and notices and sends alerts.

Each chore has a thread, so that building an index delays no alert. None is in the poller's path.
"""

import gc
import os
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import cache, partial

from nextpoll.errors import users_mistake
from nextpoll.terminal import warn
from pipelines.web.addresses import APP_VARIABLE, app_url
from scrapers.fetching.credentials import redact
from warehouse.datasets import dataset_names
from warehouse.monitor import heartbeat
from warehouse.monitor.feeds import datasets_to_poll
from warehouse.search.folders import index_folder
from warehouse.search.index import advance_index
from warehouse.workspace import Workspace

# A chore says whether more of its work waits.
Chore = Callable[[], bool | None]

_TICK_SECONDS = 2
# Between two steps of a long chore, others get their chance at its locks.
_BREATH_SECONDS = 0.1
_AFTER_FAILURE_SECONDS = 10
_STOP_SECONDS = 5


def index_chore(workspace: Workspace) -> bool:
    """Follow the datasets that are polled, and the others once they have been searched."""
    with workspace.database.read() as connection:
        polled = datasets_to_poll(connection)
        names = [
            n
            for n in dataset_names(connection)
            if n in polled or index_folder(workspace, n).exists()
        ]
    return any([advance_index(workspace, name) for name in names])  # noqa: C419 (each gets a step)


def alert_chores(workspace: Workspace) -> list[Chore]:
    from scrapers.monitor.courier import Courier
    from warehouse.monitor import outbox
    from warehouse.monitor.lookout import Lookout

    lookout, courier = Lookout(workspace), Courier(workspace, partial(app_url, workspace), warn)

    def notice_and_send() -> bool:
        is_behind = lookout.look_at_posts(int(time.time()))
        outbox.compose(workspace.database, int(time.time()))
        courier.dispatch()
        return is_behind

    return [notice_and_send, lambda: lookout.look_at_states(int(time.time()))]


def standing_in(workspace: Workspace) -> AbstractContextManager[None]:
    """Send alerts beside a poller, whenever there are some and no watcher runs."""
    chores = cache(partial(alert_chores, workspace))

    def stand_in() -> bool:
        is_needed = heartbeat.has_unwatched_alerts(workspace)
        return is_needed and any([chore() for chore in chores()])  # noqa: C419 (each gets a turn)

    # Under 'up', a watcher that has died is about to be started again.
    return running([] if os.environ.get(APP_VARIABLE) else [stand_in])


@contextmanager
def running(chores: Sequence[Chore]) -> Iterator[None]:
    """Repeat the chores until the block ends. One that fails is reported, and goes on."""
    has_ended = threading.Event()

    def repeat(chore: Chore) -> None:
        pause, last_said = 0.0, ""
        while not has_ended.wait(pause):
            try:
                pause, last_said = _BREATH_SECONDS if chore() else _TICK_SECONDS, ""
            except Exception as error:
                pause = _AFTER_FAILURE_SECONDS
                said = redact(str(users_mistake(error) or traceback.format_exc()))
                if said != last_said:
                    with suppress(OSError):
                        warn(last_said := said)

    threads = [threading.Thread(target=repeat, args=(each,), daemon=True) for each in chores]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        has_ended.set()
        for thread in threads:
            thread.join(_STOP_SECONDS)


@contextmanager
def watching(workspace: Workspace) -> Iterator[None]:
    chores: list[Chore] = [partial(heartbeat.beat, workspace), partial(index_chore, workspace)]
    try:
        with running([*chores, *alert_chores(workspace)]):
            yield
    finally:
        heartbeat.stop_beating(workspace)


if __name__ == "__main__":
    gc.freeze()
    with suppress(KeyboardInterrupt), closing(Workspace.from_environment()) as opened:
        _ = opened.database
        with watching(opened):
            while True:  # Once Polars is loaded, no signal interrupts a wait without an end.
                time.sleep(_TICK_SECONDS)
