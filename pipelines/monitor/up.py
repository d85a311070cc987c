"""Runs the web app, the watcher, Dagster and a poller for each dataset, until stopped."""

import signal
import socket
import time
from collections.abc import Sequence
from contextlib import suppress

from filelock import FileLock, Timeout

from nextpoll.errors import NextpollError
from nextpoll.options import FetchOptions
from pipelines.monitor.supervisor import Part, Supervisor
from pipelines.web.access import tokens_for
from pipelines.web.addresses import APP_VARIABLE, DAGSTER_VARIABLE, address, listen
from scrapers.fetching.guard import allowance
from warehouse.monitor.feeds import datasets_to_poll
from warehouse.workspace import Workspace

_TICK_SECONDS = 0.5
_TICKS_PER_LOOK = 4


def run_up(
    workspace: Workspace,
    host: str,
    port: int,
    ui: tuple[str, int] | None,
    fetching: FetchOptions,
) -> None:
    """``ui`` is Dagster's host and port, or None to leave it out."""
    tokens_for(host)
    poll_flags = [f"--allow-private={allowance(each)}" for each in fetching.allow_private]
    poll_flags += [] if fetching.delay is None else [f"--delay={fetching.delay}"]
    _ = workspace.config, workspace.database  # What is amiss with these is reported now.
    try:
        lock = FileLock(workspace.home / "up.lock", timeout=0).acquire()
    except Timeout:
        raise NextpollError(
            f"'nextpoll up' is already running on {workspace.home}. Stop that one first."
        ) from None
    # The socket stays open here, so requests wait for a web app that is starting again.
    with lock, listen(host, port) as listener:
        web = ("pipelines.monitor.web", str(listener.fileno()), fetching.model_dump_json())
        parts = {
            "web": Part(web, (listener.fileno(),)),
            "watcher": Part(("pipelines.monitor.watcher",)),
        }
        environment = {APP_VARIABLE: _reachable(listener)}
        if ui:
            with listen(*ui, flags="--ui-host or --ui-port") as probe:
                ui, environment[DAGSTER_VARIABLE] = (
                    (ui[0], probe.getsockname()[1]),
                    _reachable(probe),
                )
            parts["dagster"] = Part(("pipelines.cli", "ui", f"--host={ui[0]}", f"--port={ui[1]}"))
        signals: list[int] = []
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                signal.signal(number, lambda number, _: signals.append(number))
        print(
            f"The monitor is at {environment[APP_VARIABLE]}/datasets (Ctrl-C stops it)", flush=True
        )
        supervisor, pollers, ticks = Supervisor(workspace, environment), {}, 0
        try:
            while not signals:
                if not ticks % _TICKS_PER_LOOK:
                    with suppress(NextpollError):  # The warehouse is away. The parts say so.
                        pollers = _pollers(workspace, poll_flags)
                supervisor.keep(parts | pollers)
                ticks += 1
                time.sleep(_TICK_SECONDS)
        finally:
            supervisor.stop(is_urgent=lambda: len(signals) > 1)
    with suppress(OSError):
        print("Stopped.", flush=True)


def _pollers(workspace: Workspace, flags: Sequence[str]) -> dict[str, Part]:
    with workspace.database.read() as connection:
        return {
            f"poller {name}": Part(("pipelines.cli", "poll", f"--name={name}", *flags))
            for name in datasets_to_poll(connection)
        }


def _reachable(listener: socket.socket) -> str:
    return address(listener).replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")
