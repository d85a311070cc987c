"""The monitor's work as jobs: backups."""

from functools import partial

import dagster as dg
from pydantic import Field

from assets.progress import say
from assets.resources import WorkspaceParam
from nextpoll.errors import NextpollError
from warehouse.monitor.backup import back_up
from warehouse.paths import users_folder


class BackupConfig(dg.Config):
    """The settings of back_up_workspace."""

    file: str = Field(default="", description="The zip file to write, outside the workspace.")


@dg.op(description="Copies the warehouse, artifacts, reports and settings into one zip file.")
def write_backup(
    context: dg.OpExecutionContext, config: BackupConfig, workspace: WorkspaceParam
) -> int:
    if not config.file:
        raise NextpollError("The backup needs a place. Name a zip file under file.")
    return back_up(workspace, users_folder() / config.file, partial(say, context))


@dg.job(description="Copy the workspace into one file, while everything keeps running.")
def back_up_workspace() -> None:
    write_backup()
