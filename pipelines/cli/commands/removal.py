"""The commands ``delete`` and ``expire`` remove feeds, posts and old text."""

import time
from typing import Annotated

import typer

from nextpoll.errors import NextpollError
from nextpoll.names import DEFAULT_NAME
from nextpoll.plurals import counted
from nextpoll.times import DAY
from pipelines.cli.options import Name

app = typer.Typer()


@app.command()
def delete(
    feeds: Annotated[
        list[str], typer.Argument(metavar="FEED...", help="A feed's id, URL or handle.")
    ],
    name: Name = DEFAULT_NAME,
    post: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Only this post of it. Repeatable.")
    ] = None,
) -> None:
    """Delete feeds with their posts, comments, profiles and raw responses, for good."""
    from assets.text import text_copies
    from warehouse.feeds.removal import delete_feeds
    from warehouse.workspace import Workspace

    # Not a job: the run's record would keep the names of those who asked to be forgotten.
    deleted = delete_feeds(
        Workspace.from_environment(), name, feeds, post or (), copies=text_copies()
    )
    for feed, posts in deleted.items():
        print(f"Deleted {counted(posts, 'post')} of {feed}{'' if post else ', and the feed'}.")


@app.command()
def expire(
    days: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=100_000,
            help="Blank the dataset's text first seen more than so many days ago. "
            "Without it, apply [retention] of nextpoll.toml to every dataset.",
        ),
    ] = None,
    platform: Annotated[str | None, typer.Option(metavar="P", help="Only this platform's.")] = None,
    name: Name = DEFAULT_NAME,
) -> None:
    """Blank old text and delete old raw responses. Ids, times and counts stay."""
    from assets.text import text_copies
    from warehouse.collection.histories import dataset_platforms
    from warehouse.feeds.removal import apply_retention, expire_text
    from warehouse.workspace import Workspace

    workspace, platform = Workspace.from_environment(), platform and platform.lower()
    if days is None:
        if platform or name != DEFAULT_NAME:
            raise NextpollError("--platform and --name need an age. Add --days N.")
        expired = dict(apply_retention(workspace, time.time(), copies=text_copies()))
    else:
        with workspace.database.read() as connection:
            platforms = dataset_platforms(connection, name)
        if not platforms or (platform and platform not in platforms):
            raise NextpollError(
                f"The dataset {name!r} has no feeds{f' on {platform!r}' if platform else ''}. "
                "Check --name and --platform."
            )
        expired = expire_text(
            workspace, name, time.time() - days * DAY, platform, copies=text_copies()
        )
    posts, comments, responses = (
        counted(expired[f"{noun}s"], noun) for noun in ("post", "comment", "response")
    )
    print(f"Blanked {posts} and {comments}, and deleted {responses}.")
