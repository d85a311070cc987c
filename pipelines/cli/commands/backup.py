"""The commands ``backup`` and ``restore``."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from nextpoll.plurals import counted
from nextpoll.terminal import say

app = typer.Typer()

File = Annotated[Path, typer.Argument(metavar="FILE", help="A zip file.")]


@app.command()
def backup(file: File) -> None:
    """Copy the workspace into one file. Everything may keep running meanwhile."""
    from warehouse.monitor.backup import back_up
    from warehouse.workspace import Workspace

    # Not a run of the job, which the copy would show as never finished.
    with closing(Workspace.from_environment()) as workspace:
        count = back_up(workspace, file, say)
    print(f"Backed up {counted(count, 'file')} to {file} ({file.stat().st_size / 2**20:,.1f} MB).")


@app.command()
def restore(file: File) -> None:
    """Check a backup, and make an empty workspace what it was then."""
    from warehouse.monitor import backup
    from warehouse.workspace import Workspace

    workspace = Workspace.from_environment()
    print(f"Restored {workspace.home} as it was at {backup.restore(workspace, file, say)}.")
