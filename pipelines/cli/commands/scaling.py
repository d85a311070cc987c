"""The commands ``worker`` and ``copy-to-postgres`` serve a team that has outgrown one machine."""

from typing import Annotated

import typer

from nextpoll.errors import NextpollError
from nextpoll.home import WAREHOUSE_FILE
from nextpoll.terminal import say

app = typer.Typer()


@app.command()
def worker(
    slots: Annotated[
        int, typer.Option(min=1, help="Steps at a time. Each uses all of the machine's cores.")
    ] = 1,
) -> None:
    """Take part in studies, collection and polling, through NEXTPOLL_BROKER_URL."""
    from warehouse.broker import Broker
    from warehouse.workspace import Workspace

    workspace = Workspace.from_environment()
    broker = Broker(workspace)
    from pipelines.cluster.worker import serve_worker  # The broker has checked for the extra.

    raise typer.Exit(serve_worker(workspace, broker, slots))


@app.command()
def copy_to_postgres() -> None:
    """Copy this SQLite workspace to NEXTPOLL_DATABASE_URL and NEXTPOLL_ARTIFACTS_URL."""
    from pipelines.instance import copy_partitions
    from warehouse.postgres import copy_warehouse, is_postgres
    from warehouse.workspace import Workspace

    shared = Workspace.from_environment()
    local = Workspace(shared.home)
    if not is_postgres(shared.database_url):
        raise NextpollError("Set NEXTPOLL_DATABASE_URL to the PostgreSQL database to copy into.")
    if not (local.home / WAREHOUSE_FILE).exists():
        raise NextpollError(f"{local.home} has no SQLite warehouse. Check NEXTPOLL_HOME.")
    with copy_warehouse(local.database, shared.database, say) as rows:
        files = local.artifacts.copy_to(shared.artifacts) if shared.artifacts_url else 0
        copy_partitions(local, shared)
    print(f"Copied {rows:,} rows and {files:,} artifacts. The SQLite warehouse is left as it was.")
