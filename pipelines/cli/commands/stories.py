import sys
from typing import Annotated

import typer

from nextpoll.names import DEFAULT_NAME
from pipelines.cli.options import Name

app = typer.Typer()


@app.command()
def stories(
    name: Name = DEFAULT_NAME,
    method: Annotated[
        str | None, typer.Option(metavar="adaptive|published", help="Default: adaptive.")
    ] = None,
    mode: Annotated[
        str | None, typer.Option(metavar="partial|full|bundle-limit", help="Default: partial.")
    ] = None,
    pool_size: Annotated[
        int | None, typer.Option(metavar="N", help="The stories kept in memory. Default: 10000.")
    ] = None,
    bundle_limit: Annotated[
        int | None,
        typer.Option(metavar="N", help="Posts per story in bundle-limit mode. Default: 1000."),
    ] = None,
    strictness: Annotated[
        float | None,
        typer.Option(metavar="X", help="Above 1 for narrower stories, below 1 for wider ones."),
    ] = None,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Forget the trees and earlier options; start over.")
    ] = False,
) -> None:
    """Group the dataset's new posts into story trees. Options are kept for later runs."""
    from assets.stories import StoriesConfig
    from pipelines.cli.story_output import print_largest
    from pipelines.launch import launch, metadata_of
    from warehouse.workspace import Workspace

    workspace = Workspace.from_environment()
    config = StoriesConfig(
        method=method,
        mode=mode or ("bundle-limit" if bundle_limit else None),
        pool_size=pool_size,
        bundle_limit=bundle_limit,
        strictness=strictness,
        rebuild=rebuild,
    )
    said = metadata_of(launch(workspace, "group_stories", name, {"stories": config}), "stories")
    print(
        f"{said['dagster/row_count']:,} posts in {said['stories']:,} stories "
        f"({said['method']}, {said['mode']}); {said['grouped_now']:,} grouped now."
    )
    print_largest(workspace, name)


# Unknown options are taken as words, so that "-word" needs no quoting.
@app.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
def search(
    query: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="QUERY",
            help='Words, "a phrase", prefix*, #hashtag, @account, a link, a OR b, -unwanted.',
        ),
    ] = None,
    name: Name = DEFAULT_NAME,
    since: Annotated[str, typer.Option(metavar="TIME", help="Only posts from then on.")] = "",
    until: Annotated[str, typer.Option(metavar="TIME", help="Only posts up to then.")] = "",
    hashtag: Annotated[str, typer.Option(metavar="TAG", help="Only posts with it.")] = "",
    feed: Annotated[str, typer.Option(metavar="FEED_ID", help="Only this feed's posts.")] = "",
    limit: Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="Stories.")] = 10,
    trees: Annotated[bool, typer.Option("--trees", help="Print each story's whole tree.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object per story.")] = False,
) -> None:
    """Search the stories, live and archived."""
    from nextpoll.errors import NextpollError
    from nextpoll.stories.queries import parse_query
    from pipelines.cli.story_output import print_results
    from warehouse.stories.groupings import datasets_behind
    from warehouse.stories.search import search as find
    from warehouse.workspace import Workspace

    if unknown := [word for word in query or () if word.startswith("--")]:
        raise NextpollError(f"There is no option {unknown[0]!r}. See 'nextpoll search --help'.")
    asked = parse_query(" ".join(query or ()), since=since, until=until, hashtag=hashtag, feed=feed)
    workspace = Workspace.from_environment()
    found = find(workspace, name, asked, limit)
    with workspace.database.read() as connection:
        if name in datasets_behind(connection):
            print(
                "Warning: some posts are not grouped yet. Run 'nextpoll stories'.", file=sys.stderr
            )
    if not found.results:
        print("No story matches.", file=sys.stderr)
    elif found.relaxed:
        print("No post has all of these words, so these stories have some.", file=sys.stderr)
    print_results(workspace, name, found.results, trees=trees, as_json=as_json)
