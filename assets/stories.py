"""Story trees, and their search index."""

from functools import partial

import dagster as dg
from pydantic import Field

from assets.partitions import DATASETS
from assets.progress import say
from assets.resources import WorkspaceParam
from warehouse.stories.groupings import require_grouping


class StoriesConfig(dg.Config):
    """What is set here is kept for the dataset, and overrides [stories] in nextpoll.toml."""

    method: str | None = Field(
        default=None, description="adaptive (the default) or published (Huang and Lu, 2015)."
    )
    mode: str | None = Field(
        default=None, description="partial (the default), full or bundle-limit."
    )
    pool_size: int | None = Field(default=None, description="The stories kept in memory.")
    bundle_limit: int | None = Field(
        default=None, description="The most posts in a story, in bundle-limit mode."
    )
    strictness: float | None = Field(
        default=None, description="Above 1 for narrower stories, below 1 for wider ones."
    )
    rebuild: bool = Field(
        default=False, description="Forget the trees and earlier choices, and group all posts."
    )


@dg.asset(
    partitions_def=DATASETS,
    deps=["posts"],
    group_name="stories",
    kinds={"numba", "sql"},
    metadata={"optional_deps": True},
)
def stories(
    context: dg.AssetExecutionContext, config: StoriesConfig, workspace: WorkspaceParam
) -> dg.MaterializeResult[None]:
    """One tree of posts per event. A run groups the posts that have arrived since the last.

    It reads the warehouse, not the snapshot, so it can follow a poller minute by minute.
    """
    from warehouse.stories.reading import totals
    from warehouse.stories.updating import update_stories

    grouped = update_stories(
        workspace.database,
        context.partition_key,
        workspace.config.stories,
        config.model_dump(exclude={"rebuild"}, exclude_none=True),
        rebuild=config.rebuild,
        say=partial(say, context),
    )
    with workspace.database.read() as connection:
        grouping = require_grouping(connection, context.partition_key)
        counts = totals(connection, grouping)
    return dg.MaterializeResult(
        data_version=dg.DataVersion(str(grouping.version)),
        metadata={
            "dagster/row_count": grouping.position,
            "grouped_now": grouped.posts,
            "stories": counts.stories,
            "live_stories": counts.live,
            "single_post_stories": counts.single_posts,
            "method": grouped.settings.method,
            "mode": grouped.settings.mode,
        },
    )


@dg.asset(partitions_def=DATASETS, deps=[stories], group_name="stories", kinds={"tantivy"})
def story_index(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam
) -> dg.MaterializeResult[None]:
    """The search index over live and archived stories, with one document per post."""
    from warehouse.stories.index import current_index

    searcher = current_index(workspace, context.partition_key, say=partial(say, context)).searcher()
    return dg.MaterializeResult(
        metadata={"dagster/row_count": searcher.num_docs, "segments": searcher.num_segments}
    )
