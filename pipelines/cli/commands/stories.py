"""The commands that group posts into stories, and search those."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from nextpoll.errors import NextpollError
from nextpoll.names import DEFAULT_NAME
from nextpoll.terminal import say, warn
from pipelines.cli.derived import command
from pipelines.cli.options import Name

if TYPE_CHECKING:
    from nextpoll.stories.options import StoryOptions

app = typer.Typer()

_USUAL_STORIES, _MOST_STORIES, _USUAL_POSTS = 10, 1000, 20


@command(app, options="nextpoll.stories.options:StoryOptions")
def stories(options: "StoryOptions", name: Name = DEFAULT_NAME) -> None:
    """Group the dataset's new posts into story trees. Options are kept for later runs."""
    from pipelines.cli.story_output import print_largest
    from pipelines.launch import launch, metadata_of
    from warehouse.workspace import Workspace

    workspace = Workspace.from_environment()
    said = metadata_of(launch(workspace, "group_stories", name, {"stories": options}), "stories")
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
    feed: Annotated[
        str, typer.Option(metavar="FEED", help="Only this feed's posts: its id, address or title.")
    ] = "",
    tag: Annotated[
        list[str] | None, typer.Option(metavar="T", help="Only feeds with it. Repeatable.")
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=0, help="Default: 10 stories, or 20 posts, or with --json all posts."
        ),
    ] = None,
    posts: Annotated[
        bool, typer.Option("--posts", help="Find posts, the newest first. It needs no stories.")
    ] = False,
    count_by: Annotated[
        Literal["hour", "day", "feed", "tag"] | None,
        typer.Option(help="Print the numbers of matching posts instead."),
    ] = None,
    trees: Annotated[bool, typer.Option("--trees", help="Print each story's whole tree.")] = False,
    matches: Annotated[
        bool, typer.Option("--matches", help="Print each story's matching posts.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object a line.")] = False,
) -> None:
    """Search the stories, live and archived, or with --posts the posts."""
    from nextpoll.stories.queries import parse_query
    from pipelines.cli.story_output import print_results
    from warehouse.stories.groupings import command_for, has_ungrouped_posts, require_grouping
    from warehouse.stories.search import search as find
    from warehouse.workspace import Workspace

    if unknown := [word for word in query or () if word.startswith("--")]:
        raise NextpollError(f"There is no option {unknown[0]!r}. See 'nextpoll search --help'.")
    filters = {"since": since, "until": until, "hashtag": hashtag, "feed": feed}
    of_posts = bool(posts or count_by)
    asked = parse_query(" ".join(query or ()), **filters, tags=tag or (), may_be_empty=of_posts)
    workspace = Workspace.from_environment()
    if of_posts:
        from pipelines.cli.post_output import find_posts, print_counts, print_posts

        if trees or matches:
            raise NextpollError("--trees and --matches are for stories. Leave them out.")
        matching = find_posts(workspace, name, asked)
        if count_by:
            print_counts(workspace, name, matching, count_by, as_json)
        else:
            most = _USUAL_POSTS if limit is None and not as_json else limit
            print_posts(workspace, name, matching, most, as_json)
        return
    if limit is not None and not 1 <= limit <= _MOST_STORIES:
        raise typer.BadParameter(f"Choose from 1 to {_MOST_STORIES}.", param_hint="--limit")
    found = find(workspace, name, asked, limit or _USUAL_STORIES)
    with workspace.database.read() as connection:
        if has_ungrouped_posts(connection, require_grouping(connection, name)):
            warn(f"Some posts are not grouped yet. Run '{command_for(name)}'.")
    if not found.results:
        say("No story matches.")
    elif found.relaxed:
        say("No post has all of these words, so these stories have some.")
    print_results(
        workspace, name, asked, found.results, trees=trees, matches=matches, as_json=as_json
    )
