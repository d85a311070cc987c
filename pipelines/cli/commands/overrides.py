"""The commands ``pause``, ``resume`` and ``override`` change how single feeds are polled."""

import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from nextpoll.errors import NextpollError
from nextpoll.feeds.tags import checked_tags
from nextpoll.names import DEFAULT_NAME
from nextpoll.posts import FeedState
from pipelines.cli.options import Name

if TYPE_CHECKING:
    from warehouse.feeds.choices import Choices

app = typer.Typer()

Feeds = Annotated[
    list[str],
    typer.Argument(metavar="FEED...", help="A feed's id, address, handle or title; or tag:T."),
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
    reset: Annotated[
        bool, typer.Option("--reset", help="Drop the interval, policy and weight that you set.")
    ] = False,
    tag: Annotated[
        list[str] | None, typer.Option(metavar="T", help="Give them a tag. Repeatable.")
    ] = None,
    untag: Annotated[
        list[str] | None, typer.Option(metavar="T", help="Take a tag away. Repeatable.")
    ] = None,
    title: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Your own. '' goes back to the publisher's.")
    ] = None,
    full_text: Annotated[
        bool | None,
        typer.Option("--full-text/--no-full-text", help="Keep the main text of new posts' pages."),
    ] = None,
) -> None:
    """Set the interval, policy, weight, tags, title or article text of feeds."""
    from nextpoll.polling.overrides import schedule_changes
    from warehouse.feeds.choices import Choices

    changes = schedule_changes(interval, policy, weight, reset)
    chosen = Choices(tuple(checked_tags(tag or ())), title, full_text)
    if not (changes or untag) and chosen == Choices():
        raise NextpollError("Nothing to change. Give an option, such as --interval or --tag.")
    _change(name, feeds, "Changed", None, changes, chosen, checked_tags(untag or ()))


def _change(
    dataset: str,
    names: list[str],
    done: str,
    state: FeedState | None = None,
    changes: Mapping[str, object] | None = None,
    chosen: "Choices | None" = None,
    untag: Sequence[str] = (),
) -> None:
    from scrapers.fetching.guard import server_of
    from warehouse.datasets import lock_dataset
    from warehouse.feeds.choices import apply_choices
    from warehouse.feeds.finding import feeds_as_named, find_feeds, tag_in
    from warehouse.feeds.tags import remove_tags, set_tag_full_text
    from warehouse.polling import overrides
    from warehouse.polling.schedules import enrol
    from warehouse.workspace import Workspace

    now = int(time.time())
    with Workspace.from_environment().database.write() as connection:
        lock_dataset(connection, dataset)
        named = feeds_as_named(connection, dataset, names)
        tags = {name: tag_in(connection, dataset, name) for name in names}
        # Of a tag's feeds, those that a change does not apply to are passed over.
        alone = find_feeds(connection, dataset, (n for n in names if not tags[n]))
        if chosen:
            if chosen.title and len(named) > 1:
                raise NextpollError("A title is for one feed. Name only that one.")
            for tag in filter(None, tags.values() if chosen.full_text is not None else ()):
                set_tag_full_text(connection, dataset, tag, bool(chosen.full_text))
            apply_choices(connection, dataset, dict.fromkeys(named, chosen))
            remove_tags(connection, dataset, named, untag)
        if state:
            for key in named:
                overrides.set_state(connection, key, state, insist=key in alone)
        enrol(connection, dataset, now, server_of)
        if changes:
            for key in named:
                overrides.override(connection, key, changes, now, insist=key in alone)
    print("\n".join(f"{done} {name}" for name in named.values()))
