"""The command ``serve`` starts the web app."""

import contextlib
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def serve(
    host: Annotated[
        str, typer.Option(help="The address to listen on. Off loopback, set NEXTPOLL_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
) -> None:
    """Start the web app alone: the monitor, stories, labelling and the WebSub callback."""
    from pipelines.web.access import tokens_for
    from pipelines.web.addresses import address, listen
    from pipelines.web.app import create_app, server
    from warehouse.workspace import Workspace

    token, read_token = tokens_for(host)
    with contextlib.closing(Workspace.from_environment()) as workspace:
        _ = workspace.database  # A warehouse that cannot be opened is reported now, not per page.
        web_app = create_app(workspace, token, read_token=read_token)
        with listen(host, port) as listener, contextlib.suppress(KeyboardInterrupt):
            print(f"Serving {address(listener)}/ (Ctrl+C stops it)", flush=True)
            server(web_app).run([listener])
