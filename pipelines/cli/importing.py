"""What the commands that read post files share."""

import functools
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from warehouse.import_help import IMPORT_HELP

if TYPE_CHECKING:
    from warehouse.workspace import Workspace


def with_import_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the fields of ``ImportOptions``; it receives those given as ``reading``."""

    @functools.wraps(command)
    def extended(**arguments: Any) -> None:
        given = {name: value for name in IMPORT_HELP if (value := arguments.pop(name)) is not None}
        command(**arguments, reading=given)

    own = dict(inspect.signature(command).parameters)
    del own["reading"]
    for name, text in IMPORT_HELP.items():
        metavar = name.rpartition("_")[2].upper()
        option = typer.Option(f"--{name.replace('_', '-')}", metavar=metavar, help=text)
        own[name] = inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[str | None, option],
        )
    vars(extended)["__signature__"] = inspect.Signature(list(own.values()))
    extended.__annotations__ = {name: parameter.annotation for name, parameter in own.items()}
    return extended


def import_files(
    workspace: "Workspace",
    name: str,
    files: Sequence[Path],
    reading: dict[str, str],
    sample: bool = False,
) -> str:
    """Run the import job, and say in a line what it did. No files: see ``ImportConfig``."""
    from assets.imports import ImportConfig
    from pipelines.launch import launch, metadata_of

    paths = [str(file.expanduser().absolute()) for file in files]
    config = ImportConfig(files=paths, sample=sample, **reading)
    result = launch(workspace, "import_posts", name, {"imported_posts": config})
    counts = metadata_of(result, "imported_posts")
    line = (
        f"Imported {counts['new_posts']:,} new posts into {name!r}; new feeds: "
        f"{counts['new_feeds']:,}, already stored: {counts['known_posts']:,}, "
        f"rows skipped: {counts['skipped_rows']:,}."
    )
    listing = f" List them with 'nextpoll export skipped --name {name}'."
    return line + listing if counts["skipped_rows"] else line
