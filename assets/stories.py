"""Story trees, and their search index."""

import os
from functools import partial
from typing import TYPE_CHECKING

import dagster as dg

from assets.partitions import DATASETS
from assets.progress import say
from assets.resources import WorkspaceParam
from nextpoll.stories.options import StoryOptions
from warehouse.paths import users_folder
from warehouse.stories.groupings import require_grouping

if TYPE_CHECKING:
    from nextpoll.stories.embedding import Encoder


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

    choices = config.choices()
    if config.model:
        choices["model"] = _located(config.model)
    grouped = update_stories(
        workspace.database,
        context.partition_key,
        workspace.config.stories,
        choices,
        rebuild=config.rebuild,
        say=partial(say, context),
        load_model=partial(_load_model, context),
    )
    with workspace.database.read() as connection:
        grouping = require_grouping(connection, context.partition_key)
        counts = totals(connection, grouping)
    return dg.MaterializeResult(
        data_version=dg.DataVersion(str(grouping.version)),
        metadata={
            "dagster/row_count": grouping.position,
            "grouped_now": grouped.posts,
            "embedded_now": grouped.embedded,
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


def _located(model: str) -> str:
    """Give a folder's whole path, which later runs find from anywhere, or else the name."""
    folder = users_folder() / os.path.expanduser(model)  # noqa: PTH111 (Path's raises for an unknown user)
    return str(folder) if os.path.isdir(folder) else model  # noqa: PTH112 (Path's raises for a long name)


def _load_model(context: dg.AssetExecutionContext, model: str) -> "Encoder":
    from scrapers.stories.models import load_model

    return load_model(_located(model), partial(say, context))
