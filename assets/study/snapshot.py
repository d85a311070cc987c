"""The frozen snapshot that every study starts from."""

import dagster as dg

from assets.io_manager import result
from assets.partitions import DATASETS
from assets.resources import WorkspaceParam
from nextpoll.errors import NextpollError
from warehouse.derived import Derived
from warehouse.study.snapshots import content_hash, read_snapshot


@dg.asset(
    partitions_def=DATASETS,
    deps=["imported_posts", "feed_histories", "polled_posts"],
    group_name="posts",
    kinds={"parquet", "polars"},
    code_version="1",
)
def posts(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam
) -> dg.MaterializeResult[Derived]:
    """One row per post: the dataset as it is now, frozen, so that a study can be repeated."""
    with workspace.database.read() as connection:
        snapshot = read_snapshot(connection, context.partition_key)
    if snapshot.is_empty():
        raise NextpollError(
            f"The dataset {context.partition_key!r} has no posts. "
            "Load some with 'nextpoll import' or 'nextpoll collect', or check --name."
        )
    frozen = Derived(snapshot, {"snapshot": content_hash(snapshot)})
    return result(frozen, feeds=snapshot["feed_id"].n_unique())
