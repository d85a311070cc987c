"""The workspace's Dagster instance, which the command line and the UI share."""

import os
from hashlib import sha256
from pathlib import Path
from typing import Any

import dagster as dg
from dagster._core.instance.ref import InstanceRef
from filelock import FileLock

from assets.partitions import NAMED_PARTITIONS
from warehouse.artifacts import Artifacts
from warehouse.postgres import dagster_schema, is_postgres
from warehouse.workspace import Workspace

_URL_VARIABLE = "NEXTPOLL_DAGSTER_STORAGE_URL"
# The dagster.yaml of earlier releases. A copy that the user has not edited is brought up to date.
_EARLIER_SETTINGS = {"73e46a5874b5a0f2a7dc06579a3c47fce18a9581091d8ba24b6a10f29a83c2c2"}
_NO_CAPTURE = {
    "module": "dagster._core.storage.noop_compute_log_manager",
    "class": "NoOpComputeLogManager",
}


def open_instance(workspace: Workspace, *, captures_output: bool = True) -> dg.DagsterInstance:
    """Open the workspace's instance, and set it up if it is new.

    Capturing relays output through helper processes, which answer Ctrl-C with tracebacks.
    """
    overrides: dict[str, Any] = {} if captures_output else {"compute_logs": _NO_CAPTURE}
    overrides["instance_class"] = {"module": "pipelines.ui_instance", "class": "UiInstance"}
    home = workspace.dagster_home
    home.mkdir(parents=True, exist_ok=True)
    # Two processes that set up Dagster's storage at once trip over each other's tables.
    with FileLock(home / "setup.lock"):
        settings = home / "dagster.yaml"
        if not settings.exists() or sha256(settings.read_bytes()).hexdigest() in _EARLIER_SETTINGS:
            Artifacts(str(home)).write_bytes(settings.name, _shipped_settings().read_bytes())
        if not is_postgres(workspace.database_url):
            return dg.DagsterInstance.from_ref(InstanceRef.from_dir(str(home), overrides=overrides))
        with dagster_schema(workspace.database) as url:
            # By name, so that the password is in nothing that Dagster stores, sends or shows.
            os.environ[_URL_VARIABLE] = url
            overrides["storage"] = {"postgres": {"postgres_url": {"env": _URL_VARIABLE}}}
            return dg.DagsterInstance.from_ref(InstanceRef.from_dir(str(home), overrides=overrides))


def copy_partitions(source: Workspace, target: Workspace) -> None:
    """Copy the names of datasets, crawls, sites and topics. The history of runs stays behind."""
    with open_instance(source) as old, open_instance(target) as new:
        for partitions in NAMED_PARTITIONS:
            kind = str(partitions.name)
            new.add_dynamic_partitions(kind, old.get_dynamic_partitions(kind))


def _shipped_settings() -> Path:
    """Find dagster.yaml, which is beside this file in a wheel and at the root of a checkout."""
    package = Path(__file__).parent
    in_wheel = package / "dagster.yaml"
    return in_wheel if in_wheel.exists() else package.parent / "dagster.yaml"
