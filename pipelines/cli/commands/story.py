"""The command ``story`` shows one story, and corrects it."""

from typing import TYPE_CHECKING, Annotated

import typer

from nextpoll.names import DEFAULT_NAME
from pipelines.cli.options import Name

if TYPE_CHECKING:
    from warehouse.workspace import Workspace

app = typer.Typer()
story = typer.Typer(
    help="Show a story, or correct it. Corrections outlast every regrouping.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
app.add_typer(story, name="story")

Story = Annotated[int, typer.Argument(metavar="STORY", help="Its id, which may be an old one.")]
Post = Annotated[str, typer.Argument(metavar="POST_ID", help="One of the story's posts.")]
Feed = Annotated[
    str | None,
    typer.Option("--feed", metavar="FEED", help="The post's feed, if several have that id."),
]


@story.command()
def show(
    address: Story,
    name: Name = DEFAULT_NAME,
    tree: Annotated[bool, typer.Option("--tree", help="Print its whole tree too.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="As one JSON object.")] = False,
) -> None:
    """Print who had a story first, who followed, and how much later."""
    from pipelines.cli.story_output import print_story

    print_story(_workspace(), name, address, tree=tree, as_json=as_json)


@story.command()
def rename(
    address: Story,
    title: Annotated[str, typer.Argument(metavar="TITLE", help="'' goes back to its headline.")],
    name: Name = DEFAULT_NAME,
) -> None:
    """Give a story a name of your own."""
    from warehouse.stories import corrections

    workspace = _workspace()
    _print(workspace, name, corrections.rename(workspace.database, name, address, title))


@story.command()
def merge(
    address: Story,
    others: Annotated[
        list[int], typer.Argument(metavar="OTHER...", help="The stories to take in.")
    ],
    name: Name = DEFAULT_NAME,
) -> None:
    """Have a story take others in. Their ids then lead to it."""
    from warehouse.stories import corrections

    workspace = _workspace()
    _print(workspace, name, corrections.merge(workspace.database, name, address, others))


@story.command()
def split(address: Story, post_id: Post, feed: Feed = None, name: Name = DEFAULT_NAME) -> None:
    """Make a post, with all below it, a story of its own. The larger part keeps the id."""
    from warehouse.stories import corrections

    workspace = _workspace()
    with workspace.database.read() as connection:
        key = corrections.find_post_key(connection, name, address, post_id, feed)
    _print(workspace, name, *corrections.split(workspace.database, name, address, key))


@story.command()
def origin(address: Story, post_id: Post, feed: Feed = None, name: Name = DEFAULT_NAME) -> None:
    """Say with which post a story began."""
    from warehouse.stories import corrections

    workspace = _workspace()
    with workspace.database.read() as connection:
        key = corrections.find_post_key(connection, name, address, post_id, feed)
    _print(workspace, name, corrections.set_origin(workspace.database, name, address, key))


@story.command()
def reset(address: Story, name: Name = DEFAULT_NAME) -> None:
    """Forget a story's corrections. A merge or split is undone by the next regrouping."""
    from warehouse.stories import corrections

    workspace = _workspace()
    _print(workspace, name, corrections.reset(workspace.database, name, address))


def _workspace() -> "Workspace":
    from warehouse.workspace import Workspace

    return Workspace.from_environment()


def _print(workspace: "Workspace", dataset: str, *addresses: int) -> None:
    from pipelines.cli.story_output import print_briefly

    print_briefly(workspace, dataset, addresses)
