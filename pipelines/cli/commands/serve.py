"""The command ``serve`` starts the web app."""

import contextlib
import os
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
    """Start the web app: labelling, stories, phrase indexes and the WebSub callback."""
    from pipelines.web.access import TOKEN_VARIABLE, check_token
    from pipelines.web.app import address, create_app, listen, server
    from warehouse.workspace import Workspace

    token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
    check_token(host, token)
    with contextlib.closing(Workspace.from_environment()) as workspace:
        _ = workspace.database  # A warehouse that cannot be opened is reported now, not per page.
        web_app = create_app(workspace, token)
        with listen(host, port) as listener, contextlib.suppress(KeyboardInterrupt):
            print(f"Serving {address(listener)}/ (Ctrl+C stops it)", flush=True)
            server(web_app).run([listener])
