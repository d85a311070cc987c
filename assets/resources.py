"""What assets, sensors and schedules are handed."""

import dagster as dg

from warehouse.workspace import Workspace

WorkspaceParam = dg.ResourceParam[Workspace]
