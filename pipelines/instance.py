"""The workspace's Dagster instance, which the command line and the UI share."""

import os
from pathlib import Path
from typing import Any

import dagster as dg
from dagster._core.instance.ref import InstanceRef
from filelock import FileLock

from assets.partitions import CRAWLS, DATASETS, SITES, TOPICS
from warehouse.postgres import dagster_schema, is_postgres
from warehouse.workspace import Workspace

_URL_VARIABLE = "NEXTPOLL_DAGSTER_STORAGE_URL"
_NO_CAPTURE = {
    "module": "dagster._core.storage.noop_compute_log_manager",
    "class": "NoOpComputeLogManager",
}


def open_instance(workspace: Workspace, *, captures_output: bool = True) -> dg.DagsterInstance:
    """Capturing relays output through helper processes, which answer Ctrl-C with tracebacks."""
    overrides: dict[str, Any] = {} if captures_output else {"compute_logs": _NO_CAPTURE}
    overrides["instance_class"] = {"module": "pipelines.ui_instance", "class": "UiInstance"}
    home = workspace.dagster_home
    home.mkdir(parents=True, exist_ok=True)
    # Two processes that set up Dagster's storage at once trip over each other's tables.
    with FileLock(home / "setup.lock"):
        if not (home / "dagster.yaml").exists():
            (home / "dagster.yaml").write_bytes(_shipped_settings().read_bytes())
        if not is_postgres(workspace.database_url):
            return dg.DagsterInstance.from_ref(InstanceRef.from_dir(str(home), overrides=overrides))
        with dagster_schema(workspace.database) as url:
            # By name, so that the password is in nothing that Dagster stores, sends or shows.
            os.environ[_URL_VARIABLE] = url
            overrides["storage"] = {"postgres": {"postgres_url": {"env": _URL_VARIABLE}}}
            return dg.DagsterInstance.from_ref(InstanceRef.from_dir(str(home), overrides=overrides))


def copy_partitions(source: Workspace, target: Workspace) -> None:
    """The names of datasets, crawls, sites and topics; the history of runs stays behind."""
    with open_instance(source) as old, open_instance(target) as new:
        for partitions in (DATASETS, CRAWLS, SITES, TOPICS):
            kind = str(partitions.name)
            new.add_dynamic_partitions(kind, old.get_dynamic_partitions(kind))


def _shipped_settings() -> Path:
    """Beside this file in a wheel; at the root of a checkout."""
    package = Path(__file__).parent
    in_wheel = package / "dagster.yaml"
    return in_wheel if in_wheel.exists() else package.parent / "dagster.yaml"
