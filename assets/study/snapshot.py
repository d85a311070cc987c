"""The frozen snapshot that every study starts from."""

import dagster as dg

from assets.io_manager import desk_of, result
from assets.partitions import DATASETS
from assets.resources import WorkspaceParam
from nextpoll.study.record import code_version
from warehouse.derived import Derived


@dg.asset(
    partitions_def=DATASETS,
    deps=["imported_posts", "feed_histories", "polled_posts"],
    metadata={"optional_deps": True, "holds_text": True},
    group_name="posts",
    kinds={"parquet", "polars"},
    code_version=code_version(),
)
def posts(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam
) -> dg.MaterializeResult[Derived]:
    """One row per post: the dataset as it is now, frozen, so that a study can be repeated."""
    frozen = desk_of(workspace, context.run, context.partition_key).freeze()
    return result(frozen, feeds=frozen.table["feed_id"].n_unique())
