"""Shows Great Expectations' rules and findings as Dagster's asset checks."""

import warnings
from collections.abc import Iterator, Sequence

import dagster as dg

from assets.metadata import shown
from assets.progress import warn
from nextpoll.errors import NextpollError
from nextpoll.reports.page import Table
from warehouse.validation.expectations import Finding, Rule


def check_specs(
    asset: str, rules: Sequence[Rule], partitions: dg.DynamicPartitionsDefinition
) -> list[dg.AssetCheckSpec]:
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        return [
            dg.AssetCheckSpec(
                rule.name,
                asset=asset,
                description=rule.holds,
                blocking=rule.blocking,
                partitions_def=partitions,
            )
            for rule in rules
        ]


def check_results(
    context: dg.AssetCheckExecutionContext, findings: Sequence[Finding]
) -> Iterator[dg.AssetCheckResult]:
    """Record every finding. Then a blocking one that failed becomes the user's error."""
    for finding in findings:
        severity = (
            dg.AssetCheckSeverity.ERROR if finding.rule.blocking else dg.AssetCheckSeverity.WARN
        )
        examples = {"examples": shown(Table(finding.examples))} if finding.examples.height else {}
        yield dg.AssetCheckResult(
            check_name=finding.rule.name,
            passed=finding.passed,
            severity=severity,
            description=finding.message,
            metadata={
                "finding": finding.message,
                "unexpected_rows": finding.count,
                "rows": finding.total,
                "expectation": finding.rule.expectation,
                **examples,
            },
        )
    failed = [finding for finding in findings if not finding.passed]
    for finding in sorted(failed, key=lambda finding: not finding.rule.blocking):
        examples_said = finding.first_examples and f" For example: {finding.first_examples}."
        if finding.rule.blocking:
            raise NextpollError(finding.message + examples_said)
        warn(context, finding.message + examples_said)
