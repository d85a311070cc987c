"""The commands that poll, show how polling goes, and print the posts as they arrive."""

import contextlib
import json
import os
import sys
import time
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nextpoll.errors import NextpollError, users_mistake
from nextpoll.names import DEFAULT_NAME
from nextpoll.terminal import say, warn
from nextpoll.times import iso
from pipelines.cli.derived import command
from pipelines.cli.options import Name

if TYPE_CHECKING:
    from collections.abc import Callable

    from nextpoll.polling.options import PollOptions

app = typer.Typer()

# A poller that never ends is a series of runs, each of which reports to the UI.
_MINUTES_PER_RUN = 60.0
_SECONDS_TO_START = 60
_SECONDS_BEFORE_RETRY = 30


@command(app, options="nextpoll.polling.options:PollOptions")
def poll(
    options: "PollOptions",
    name: Name = DEFAULT_NAME,
    once: Annotated[
        bool, typer.Option("--once", help="Stop after one round and its articles.")
    ] = False,
) -> None:
    """Poll the feeds that are due, until stopped."""
    from nextpoll.polling.status_text import summary
    from pipelines.cli.commands.articles import articles
    from pipelines.launch import launch
    from scrapers.articles.options import ArticleOptions
    from warehouse.feeds.articles import has_due_articles
    from warehouse.monitor.heartbeat import has_unwatched_alerts
    from warehouse.workspace import Workspace

    workspace = Workspace.from_environment()

    def run(options: "PollOptions") -> None:
        result = launch(workspace, "poll_feeds", name, {"poll_due_feeds": options})
        print(summary(result.output_for_node("poll_due_feeds")), flush=True)

    if once:
        run(options)
        with workspace.database.read() as connection:
            has_articles = has_due_articles(connection, name, int(time.time()))
        if has_articles:
            articles(ArticleOptions(delay=options.delay, allow_private=options.allow_private), name)
        if has_unwatched_alerts(workspace):
            launch(workspace, "send_alerts")
        return
    from pipelines.monitor.watcher import standing_in

    say(f"Polling {name}. Stop with Ctrl-C.")
    with standing_in(workspace):
        _poll_for_good(run, options)


def _poll_for_good(run: "Callable[[PollOptions], None]", options: "PollOptions") -> None:
    from pipelines.web.addresses import APP_VARIABLE

    options = options.model_copy(update={"minutes": _MINUTES_PER_RUN, "wait": True})
    started = time.monotonic()
    while True:
        try:
            run(options)
        except Exception as error:
            # What fails at the start is the user's to mend. Later, nobody may be watching.
            # 'up' starts its pollers again, and one must not go on after 'up' has been killed.
            if time.monotonic() - started < _SECONDS_TO_START or APP_VARIABLE in os.environ:
                raise
            cause = users_mistake(error) or f"A run failed with {type(error).__name__}."
            with contextlib.suppress(OSError):
                warn(f"{cause} Polling starts again in {_SECONDS_BEFORE_RETRY} seconds.")
            time.sleep(_SECONDS_BEFORE_RETRY)
        options = options.model_copy(update={"everything": False})


@app.command()
def status(
    feed: Annotated[
        str | None,
        typer.Argument(metavar="[FEED]", help="A feed's id, address, handle or title; or tag:T."),
    ] = None,
    name: Name = DEFAULT_NAME,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Run the health check, and fail if it does.")
    ] = False,
) -> None:
    """Health, quota use and gaps; for one feed, when it is next polled and why."""
    from nextpoll.polling.status_text import feed_text, health_text
    from warehouse.datasets import dataset_names
    from warehouse.feeds.finding import find_feeds
    from warehouse.polling.health import read_feed_status, read_health
    from warehouse.workspace import Workspace

    workspace, now = Workspace.from_environment(), int(time.time())
    with workspace.database.read() as connection:
        is_new = not dataset_names(connection)
    if is_new and name == DEFAULT_NAME and not (feed or as_json or check):
        print("There are no feeds yet. Add some with 'nextpoll add'.")
        return
    if feed is not None:
        with workspace.database.read() as connection:
            found = [
                read_feed_status(connection, k, now) for k in find_feeds(connection, name, [feed])
            ]
        shown = (json.dumps(_plain(each)) if as_json else feed_text(each, now) for each in found)
        print(*shown, sep="\n" if as_json else "\n\n")
        return
    health = read_health(workspace, name, now)
    stoppage = health.stoppage(workspace.config.polling.stall_seconds)
    derived = {"measured_delay_seconds": health.measured_delay_seconds, "stoppage": stoppage}
    print(json.dumps(_plain(health) | derived) if as_json else health_text(health, stoppage))
    if check:
        from pipelines.launch import launch

        launch(workspace, "check_polling", name)
        if stoppage:
            raise NextpollError(f"Collection has stopped. {stoppage} Is 'nextpoll poll' running?")


@app.command()
def stream(
    name: Name = DEFAULT_NAME,
    cursor: Annotated[
        str, typer.Option(metavar="C", help="That of the last line that you have read.")
    ] = "0",
    follow: Annotated[bool, typer.Option("--follow", help="Wait for further posts.")] = False,
    changes: Annotated[
        bool, typer.Option("--changes", help="Also print edits, withdrawals and article texts.")
    ] = False,
) -> None:
    """Print posts as JSON Lines, in the order of their arrival."""
    from warehouse.polling import tail
    from warehouse.workspace import Workspace

    for lines in tail.follow(Workspace.from_environment().database, name, cursor, changes):
        sys.stdout.buffer.write(lines.encode())
        sys.stdout.buffer.flush()
        if not lines:
            if not follow:
                return
            time.sleep(1)


def _plain(record: Any) -> dict[str, Any]:
    def with_iso_times(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        return {key: iso(value) if key.endswith("_at") and value else value for key, value in pairs}

    return asdict(record, dict_factory=with_iso_times)
