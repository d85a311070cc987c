"""Assets, sensors and schedules ask for the workspace with this type."""

import dagster as dg

from warehouse.workspace import Workspace

WorkspaceParam = dg.ResourceParam[Workspace]
