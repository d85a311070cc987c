"""Passes ``Derived`` tables between assets, through the workspace's artifacts."""

from typing import Any

import dagster as dg
import polars as pl

from nextpoll.errors import NextpollError
from warehouse.artifacts import Artifacts
from warehouse.derived import Derived, digest, read_derived, write_derived
from warehouse.study.snapshots import SNAPSHOT_ASSET, Snapshot, open_snapshot


class _ArtifactsIOManager(dg.IOManager):
    def __init__(self, artifacts: Artifacts) -> None:
        self._artifacts = artifacts

    def handle_output(self, context: dg.OutputContext, obj: object) -> None:
        """Store a derived table. A snapshot is stored already, and an op's result is not kept."""
        if isinstance(obj, Derived) and not isinstance(obj, Snapshot):
            write_derived(self._artifacts, context.asset_key.path[-1], context.partition_key, obj)

    def load_input(self, context: dg.InputContext) -> Any:
        """Load a derived table. An input that is annotated as a DataFrame gets the table alone."""
        if not context.has_asset_key:
            return None
        asset, dataset = context.asset_key.path[-1], context.partition_key
        stored = required(self._artifacts, asset, dataset)
        return stored.table if context.dagster_type.typing_type is pl.DataFrame else stored


@dg.io_manager(required_resource_keys={"workspace"}, description="Stamped Parquet files.")
def artifacts_io_manager(context: dg.InitResourceContext) -> dg.IOManager:
    return _ArtifactsIOManager(context.resources.workspace.artifacts)


def required(artifacts: Artifacts, asset: str, partition: str) -> Derived:
    if asset == SNAPSHOT_ASSET:
        stored: Derived | None = open_snapshot(artifacts, partition)
    else:
        stored = read_derived(artifacts, asset, partition)
    if stored is None:
        raise NextpollError(
            f"{asset} of {partition!r} has not been computed. Materialize it first, "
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
