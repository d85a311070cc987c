"""Starts Dagster's web server and daemon on the workspace."""

from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def ui(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 3000,
    host: Annotated[
        str, typer.Option(help="The UI has no login: whoever reaches it can run anything.")
    ] = "127.0.0.1",
) -> None:
    """Start the Dagster UI, with the daemon that runs schedules, sensors and backfills."""
    from pipelines.ui import serve_ui
    from warehouse.workspace import Workspace

    serve_ui(Workspace.from_environment(), host, port)
