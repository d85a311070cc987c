"""Live polling in the lineage graph: the posts that it brings, and its health."""

import os
import time

import dagster as dg

from assets.partitions import DATASETS
from assets.progress import warn
from assets.resources import WorkspaceParam
from nextpoll.polling.status_text import health_text
from warehouse.polling.health import read_health

polled_posts = dg.AssetSpec(
    "polled_posts",
    partitions_def=DATASETS,
    group_name="polling",
    kinds={"scrapy", "sql"},
    description="Posts that live polling has stored. The job poll_feeds follows polling_plan and "
    "reports here; that edge is left out, since it would close a circle.",
)


@dg.asset(
    partitions_def=DATASETS,
    deps=[polled_posts, "polling_plan"],
    group_name="polling",
    kinds={"sql"},
    metadata={"optional_deps": True, "holds_text": False},
    check_specs=[
        dg.AssetCheckSpec(
            "collection_is_running",
            asset="polling_health",
            description="Fails when no poll has succeeded for an hour although feeds were due.",
        )
    ],
)
def polling_health(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam
) -> dg.MaterializeResult:  # type: ignore[type-arg]
    """Compares the measured delay with the predicted, and lists quota use, failures and gaps."""
    from nextpoll.monitor.letters import Notice
    from scrapers.monitor.channels import WEBHOOK_VARIABLE, send

    dataset = context.partition_key
    health = read_health(workspace, dataset, int(time.time()))
    stoppage = health.stoppage(workspace.config.polling.stall_seconds)
    if stoppage and os.environ.get(WEBHOOK_VARIABLE):
        notice = Notice(context.run.run_id, dataset, "nextpoll has stopped collecting", stoppage)
        if problem := send(WEBHOOK_VARIABLE, notice, workspace.config.fetching.user_agent):
            warn(context, f"The webhook was not told: {problem}.")
    # Indented, it is a block of code that fetched text cannot break out of.
    block = "\n".join(f"    {line}" for line in health_text(health, stoppage).split("\n"))
    return dg.MaterializeResult(
        metadata={
            "status": dg.MetadataValue.md(block),
            "measured_delay_seconds": health.measured_delay_seconds,
            "predicted_delay_seconds": health.predicted_delay_seconds,
            "requests": sum(day.requests for day in health.platforms),
            "new_posts": sum(day.new_posts for day in health.platforms),
            "failing_feeds": health.failing_count,
            "gaps": health.gap_count,
        },
        check_results=[dg.AssetCheckResult(passed=not stoppage, description=stoppage)],
    )
