"""Story trees, and their search index."""

from functools import partial

import dagster as dg

from assets.partitions import DATASETS
from assets.progress import say
from assets.resources import WorkspaceParam
from nextpoll.stories.options import StoryOptions
from warehouse.stories.groupings import require_grouping


class StoriesConfig(dg.Config, StoryOptions):
    """What is set here is kept for the dataset, and overrides [stories] in nextpoll.toml."""


@dg.asset(
    partitions_def=DATASETS,
    deps=["imported_posts", "feed_histories", "polled_posts"],
    group_name="stories",
    kinds={"numba", "sql"},
    metadata={"optional_deps": True, "holds_text": False},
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
        config.choices(),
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
            **counts,
            "method": grouped.settings.method,
            "mode": grouped.settings.mode,
        },
    )


@dg.asset(
    partitions_def=DATASETS,
    deps=[stories],
    group_name="stories",
    kinds={"tantivy"},
    metadata={"holds_text": True},
)
def story_index(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam
) -> dg.MaterializeResult[None]:
    """The search index over live and archived stories, with one document per post."""
    from warehouse.stories.index import current_index

    searcher = current_index(workspace, context.partition_key, say=partial(say, context)).searcher()
    return dg.MaterializeResult(
        metadata={"dagster/row_count": searcher.num_docs, "segments": searcher.num_segments}
    )
