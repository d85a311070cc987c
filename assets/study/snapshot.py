"""The frozen snapshot that every study starts from."""

import dagster as dg

from assets.io_manager import result
from assets.partitions import DATASETS
from assets.resources import WorkspaceParam
from warehouse.derived import Derived
from warehouse.study.snapshots import freeze_snapshot


@dg.asset(
    partitions_def=DATASETS,
    deps=["imported_posts", "feed_histories", "polled_posts"],
    metadata={"optional_deps": True, "holds_text": True},
    group_name="posts",
    kinds={"parquet", "polars"},
    code_version="1",
)
def posts(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam
) -> dg.MaterializeResult[Derived]:
    """One row per post: the dataset as it is now, frozen, so that a study can be repeated."""
    frozen = freeze_snapshot(workspace.database, workspace.artifacts, context.partition_key)
    return result(frozen, feeds=frozen.table["feed_id"].n_unique())
