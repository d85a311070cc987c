"""The workspace's Dagster instance, which the command line and the UI share."""

from pathlib import Path

import dagster as dg
from filelock import FileLock

from warehouse.workspace import Workspace


def open_instance(workspace: Workspace) -> dg.DagsterInstance:
    home = workspace.dagster_home
    home.mkdir(parents=True, exist_ok=True)
    # Two processes that set up Dagster's storage at once trip over each other's tables.
    with FileLock(home / "setup.lock"):
        if not (home / "dagster.yaml").exists():
            (home / "dagster.yaml").write_bytes(_shipped_settings().read_bytes())
        return dg.DagsterInstance.from_config(str(home))


def _shipped_settings() -> Path:
    """Beside this file in a wheel; at the root of a checkout."""
    package = Path(__file__).parent
    in_wheel = package / "dagster.yaml"
    return in_wheel if in_wheel.exists() else package.parent / "dagster.yaml"
