"""What assets, sensors and schedules are handed."""

from collections.abc import Iterator

import dagster as dg

from warehouse.workspace import Workspace

WorkspaceParam = dg.ResourceParam[Workspace]


@dg.resource(description="The folder NEXTPOLL_HOME, with its warehouse and artifacts.")
def workspace_resource() -> Iterator[Workspace]:
    workspace = Workspace.from_environment()
    try:
        yield workspace
    finally:
        workspace.close()
