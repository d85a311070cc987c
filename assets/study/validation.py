"""The checks that a snapshot must pass before a study uses it, and the warnings about it."""

from collections.abc import Iterator

import dagster as dg

from assets.checks import check_results, check_specs
from assets.io_manager import desk_of
from assets.partitions import DATASETS
from assets.progress import say
from assets.resources import WorkspaceParam
from warehouse.derived import Derived
from warehouse.study.desks import Draft
from warehouse.study.snapshots import Snapshot
from warehouse.validation.post_suites import (
    SNAPSHOT_RULES,
    finding_records,
    findings_table,
    restored_findings,
    validate_snapshot,
)


@dg.multi_asset_check(specs=check_specs("posts", SNAPSHOT_RULES, DATASETS))
def validate_posts(
    context: dg.AssetCheckExecutionContext, posts: Snapshot, workspace: WorkspaceParam
) -> Iterator[dg.AssetCheckResult]:
    desk = desk_of(workspace, context.run, context.partition_key)
    stored = desk.read("validation") if isinstance(desk, Draft) else None
    if stored:  # Of this very snapshot, by this very code.
        findings = restored_findings(stored.facts["findings"])
    else:
        say(context, f"Validating {posts.table.height:,} posts")
        findings = validate_snapshot(posts.with_text_hashes())
        facts = {"findings": finding_records(findings)}
        desk.write("validation", Derived(findings_table(findings), posts.origin, facts))
    yield from check_results(context, findings)
