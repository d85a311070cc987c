"""What the commands that read post files share."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from warehouse.workspace import Workspace

READING = "warehouse.imports.options:ImportOptions"


def import_files(
    workspace: "Workspace",
    name: str,
    files: Sequence[Path],
    reading: Mapping[str, Any],
    sample: bool = False,
) -> str:
    """Run the import job, and say in a line what it did."""
    from pipelines.launch import launch, metadata_of
    from warehouse.imports.options import SourceOptions

    config = SourceOptions(files=list(map(str, files)), sample=sample, **reading)
    result = launch(workspace, "import_posts", name, {"imported_posts": config})
    counts = metadata_of(result, "imported_posts")
    line = (
        f"Imported {counts['new_posts']:,} new posts into {name!r}; new feeds: "
        f"{counts['new_feeds']:,}, already stored: {counts['known_posts']:,}, "
        f"rows skipped: {counts['skipped_rows']:,}."
    )
    listing = f" List them with 'nextpoll export skipped --name {name}'."
    return line + listing if counts["skipped_rows"] else line
