"""The checks that a snapshot must pass before a study uses it, and the warnings about it."""

from collections.abc import Iterator

import dagster as dg

from assets.checks import check_results, check_specs
from assets.partitions import DATASETS
from assets.progress import say
from assets.resources import WorkspaceParam
from warehouse.derived import Derived, write_derived
from warehouse.study.snapshots import Snapshot
from warehouse.validation.post_suites import SNAPSHOT_RULES, findings_table, validate_snapshot


@dg.multi_asset_check(specs=check_specs("posts", SNAPSHOT_RULES, DATASETS))
def validate_posts(
    context: dg.AssetCheckExecutionContext, posts: Snapshot, workspace: WorkspaceParam
) -> Iterator[dg.AssetCheckResult]:
    say(context, f"Validating {posts.table.height:,} posts")
    findings = validate_snapshot(posts.with_text_hashes())
    saved = Derived(findings_table(findings), posts.origin)
    write_derived(workspace.artifacts, "validation", context.partition_key, saved)
    yield from check_results(context, findings)
