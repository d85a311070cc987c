"""The monitor's work as jobs: backups, and one round of alerts."""

import time
from functools import partial

import dagster as dg
from pydantic import Field

from assets.progress import say, warn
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


@dg.op(description="Looks once for what sets off an alert, and sends the messages that are due.")
def send_due_alerts(context: dg.OpExecutionContext, workspace: WorkspaceParam) -> dict[str, int]:
    from pipelines.web.addresses import app_url
    from scrapers.monitor.courier import Courier
    from warehouse.monitor import outbox
    from warehouse.monitor.lookout import Lookout
    from warehouse.search.index import Patience

    lookout, now = Lookout(workspace, Patience.WHOLE), int(time.time())
    while lookout.look_at_posts(now):
        pass
    lookout.look_at_states(now)
    courier = Courier(workspace, partial(app_url, workspace), partial(warn, context))
    for _ in range(2):  # What gathered behind a message that was stuck can follow it at once.
        outbox.compose(workspace.database, now)
        courier.dispatch()
        courier.finish()
    return dict(courier.counts)


@dg.job(description="Send the alerts of all datasets once, where neither up nor poll is running.")
def send_alerts() -> None:
    send_due_alerts()
