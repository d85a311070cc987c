"""Passes ``Derived`` tables between assets, through the workspace's artifacts."""

from typing import Any

import dagster as dg
import polars as pl

from nextpoll.errors import NextpollError
from nextpoll.study.record import TUNING
from warehouse.derived import Derived, digest, write_derived
from warehouse.study.desks import Desk, Draft
from warehouse.study.shelf import STUDY_ASSETS, Shelf
from warehouse.study.snapshots import Snapshot
from warehouse.workspace import Workspace

STUDY_TAG = "nextpoll/study"
TRIAL_TAG = "nextpoll/trial"
_ON_A_DESK = (*STUDY_ASSETS, TUNING)


class _ArtifactsIOManager(dg.IOManager):
    def __init__(self, workspace: Workspace, run: dg.DagsterRun | None) -> None:
        self._workspace, self._run = workspace, run

    def handle_output(self, context: dg.OutputContext, obj: object) -> None:
        """Store a derived table. A snapshot is stored already, and an op's result is not kept."""
        if isinstance(obj, Derived) and not isinstance(obj, Snapshot):
            asset, name = context.asset_key.path[-1], context.partition_key
            if asset in _ON_A_DESK:
                desk_of(self._workspace, self._run, name).write(asset, obj)
            else:
                write_derived(self._workspace.artifacts, asset, name, obj)

    def load_input(self, context: dg.InputContext) -> Any:
        """Load a derived table. An input that is annotated as a DataFrame gets the table alone."""
        if not context.has_asset_key:
            return None
        desk = desk_of(self._workspace, self._run, context.partition_key)
        stored = required(desk, context.asset_key.path[-1])
        return stored.table if context.dagster_type.typing_type is pl.DataFrame else stored


@dg.io_manager(required_resource_keys={"workspace"}, description="Stamped Parquet files.")
def artifacts_io_manager(context: dg.InitResourceContext) -> dg.IOManager:
    return _ArtifactsIOManager(context.resources.workspace, context.run)


def desk_of(workspace: Workspace, run: dg.DagsterRun | None, dataset: str) -> Desk:
    """Return the tables of the study that the run is a stage of, or else the dataset's own."""
    shelf, study_id = Shelf(workspace, dataset), run and run.tags.get(STUDY_TAG)
    return Draft(shelf, study_id) if study_id else Desk(shelf)


def required(desk: Desk, asset: str) -> Derived:
    if (stored := desk.read(asset)) is None:
        raise NextpollError(
            f"{asset} of {desk.dataset!r} has not been computed. Materialize it first, "
            "or launch the job 'study', which runs every stage."
        )
    return stored


def result(derived: Derived, **metadata: Any) -> dg.MaterializeResult[Derived]:
    """Wrap a table for Dagster. Its version follows origin and facts, so a rerun stales nothing."""
    return dg.MaterializeResult(
        value=derived,
        data_version=dg.DataVersion(digest(derived.origin, derived.facts)),
        metadata={
            "dagster/row_count": len(derived.table),
            "snapshot": derived.origin["snapshot"],
            **metadata,
        },
    )
