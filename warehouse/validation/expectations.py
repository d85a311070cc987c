"""Runs Great Expectations on a Polars frame, offline, and words the results for people."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

_EXAMPLES = 10


@dataclass(frozen=True)
class Rule:
    """One expectation, by the name of its class, so that declaring it imports nothing.

    ``holds`` states it. ``fault`` says what it means when it fails and what to do; it may use
    ``{count}`` and ``{total}`` of the rows.
    """

    name: str
    expectation: str
    arguments: Mapping[str, Any]
    holds: str
    fault: str
    blocking: bool = False

    @property
    def columns(self) -> list[str]:
        single = [self.arguments.get(key) for key in ("column", "column_A", "column_B")]
        return [*filter(None, single), *self.arguments.get("column_list", ())]


@dataclass(frozen=True, eq=False)
class Finding:
    """A rule's result: ``count`` of ``total`` rows broke it, and ``examples`` are the first."""

    rule: Rule
    passed: bool
    count: int
    total: int
    examples: pl.DataFrame

    @property
    def message(self) -> str:
        if self.passed:
            return self.rule.holds
        return self.rule.fault.format(count=f"{self.count:,}", total=f"{self.total:,}")

    @property
    def first_examples(self) -> str:
        """Write the first three examples on one line."""
        rows = self.examples.head(3).iter_rows()
        return "; ".join(" ".join(str(cell) for cell in row if cell is not None) for row in rows)


def validate(
    suite: str, frame: pl.DataFrame, rules: Sequence[Rule], shown: Sequence[str | pl.Expr] = ()
) -> list[Finding]:
    """Return one finding per rule, in order. ``shown`` are the columns of the examples."""
    tested = frame.select(sorted({name for rule in rules for name in rule.columns}) or pl.first())
    results = _results(suite, tested.to_pandas(), rules)
    findings = []
    for rule in rules:
        outcome = results[rule.name]
        if not outcome.result and not outcome.success:
            raise RuntimeError(f"{rule.name} could not be evaluated: {outcome.exception_info}")
        places = pl.Series(outcome.result.get("partial_unexpected_index_list"), dtype=pl.Int64)
        count = outcome.result.get("unexpected_count") or 0
        examples = frame[places].select(shown)
        findings.append(Finding(rule, bool(outcome.success), count, frame.height, examples))
    return findings


def _results(suite: str, table: Any, rules: Sequence[Rule]) -> dict[str, Any]:
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    import great_expectations as gx  # It takes seconds.
    from great_expectations.data_context.types import base

    settings = base.DataContextConfig(
        analytics_enabled=False,
        progress_bars=base.ProgressBarsConfig(globally=False),
        store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
    )
    source = gx.get_context(settings, mode="ephemeral").data_sources.add_pandas(suite)
    definition = source.add_dataframe_asset(suite).add_batch_definition_whole_dataframe(suite)
    expectations = [
        getattr(gx.expectations, rule.expectation)(**rule.arguments, meta={"rule": rule.name})
        for rule in rules
    ]
    validated = definition.get_batch({"dataframe": table}).validate(
        gx.ExpectationSuite(suite, expectations=expectations),
        result_format={"result_format": "SUMMARY", "partial_unexpected_count": _EXAMPLES},
    )
    return {result.expectation_config.meta["rule"]: result for result in validated.results}
