"""The commands ``pause``, ``resume`` and ``override`` change how single feeds are polled."""

import time
from collections.abc import Mapping
from typing import Annotated

import typer

from nextpoll.errors import NextpollError
from nextpoll.names import DEFAULT_NAME
from nextpoll.posts import FeedState
from nextpoll.times import DAY, MINUTE, duration_seconds
from pipelines.cli.options import Name

app = typer.Typer()

Feeds = Annotated[
    list[str], typer.Argument(metavar="FEED...", help="A feed's id, address, handle or title.")
]


@app.command()
def pause(feeds: Feeds, name: Name = DEFAULT_NAME) -> None:
    """Stop polling feeds. Their posts stay."""
    _change(name, feeds, "Paused", state=FeedState.PAUSED)


@app.command()
def resume(feeds: Feeds, name: Name = DEFAULT_NAME) -> None:
    """Poll feeds again that are paused or gone."""
    _change(name, feeds, "Resumed", state=FeedState.ACTIVE)


@app.command()
def override(
    feeds: Feeds,
    name: Name = DEFAULT_NAME,
    interval: Annotated[
        str | None, typer.Option(metavar="TIME", help="A fixed interval, such as 90s, 15m or 2h.")
    ] = None,
    policy: Annotated[str | None, typer.Option(metavar="P", help="Instead of the plan's.")] = None,
    weight: Annotated[
        float | None, typer.Option(metavar="W", help="How much its delay counts. Others have 1.")
    ] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Drop earlier overrides.")] = False,
) -> None:
    """Set the interval, policy or weight of feeds."""
    from nextpoll.scheduling.registry import policy_named

    changes: dict[str, object] = {}
    if reset:
        changes = {"fixed_seconds": None, "fixed_policy": None, "weight": 1.0}
    if policy is not None:
        changes |= {"fixed_policy": policy_named(policy).name, "fixed_seconds": None}
    if interval is not None:
        changes["fixed_seconds"] = _seconds(interval)
    if weight is not None:
        if not 0.001 <= weight <= 1000:
            raise NextpollError(f"{weight:g} cannot be a weight. Choose from 0.001 to 1000.")
        changes["weight"] = weight
    if not changes:
        raise NextpollError("Nothing to change. Give --interval, --policy, --weight or --reset.")
    _change(name, feeds, "Changed", changes=changes)


def _seconds(interval: str) -> int:
    seconds = duration_seconds(interval) or 0
    if not MINUTE <= seconds <= 365 * DAY:
        raise NextpollError(f"{interval!r} cannot be an interval. Choose from 1m to 365d.")
    return seconds


def _change(
    dataset: str,
    names: list[str],
    done: str,
    state: FeedState | None = None,
    changes: Mapping[str, object] | None = None,
) -> None:
    from scrapers.fetching.guard import server_of
    from warehouse.datasets import lock_dataset
    from warehouse.polling import overrides
    from warehouse.polling.schedules import enrol
    from warehouse.workspace import Workspace

    now = int(time.time())
    with Workspace.from_environment().database.write() as connection:
        lock_dataset(connection, dataset)
        keys = [overrides.find_feed(connection, dataset, name) for name in names]
        if state:
            for key in keys:
                overrides.set_state(connection, key, state)
        enrol(connection, dataset, now, server_of)
        if changes:
            for key in keys:
                overrides.override(connection, key, changes, now)
    print("\n".join(f"{done} {name}" for name in names))
