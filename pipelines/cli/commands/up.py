"""The command ``up`` runs everything that monitoring needs."""

from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from pipelines.cli.derived import command

if TYPE_CHECKING:
    from nextpoll.options import FetchOptions

app = typer.Typer()


@command(app, options="nextpoll.options:FetchOptions")
def up(
    options: "FetchOptions",
    host: Annotated[
        str, typer.Option(help="The web app's address. Off loopback, set NEXTPOLL_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The web app's port. 0 picks a free one.")
    ] = 8000,
    ui_host: Annotated[
        str, typer.Option(help="Dagster's address. Whoever reaches it can run anything.")
    ] = "127.0.0.1",
    ui_port: Annotated[int, typer.Option(min=0, max=65535, help="Dagster's port.")] = 3000,
    ui: Annotated[
        bool, typer.Option("--ui/--no-ui", help="Run Dagster, with its schedules and sensors.")
    ] = True,
) -> None:
    """Run the pollers, the web app, search, alerts and the Dagster UI, until stopped."""
    from pipelines.monitor.up import run_up
    from warehouse.workspace import Workspace

    with closing(Workspace.from_environment()) as workspace:
        run_up(workspace, host, port, (ui_host, ui_port) if ui else None, options)
