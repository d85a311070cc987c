"""Replays every policy over a dataset, and reads the replays back for later stages."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import dagster as dg
import polars as pl

from assets.io_manager import required
from assets.partitions import DATASETS
from assets.progress import say
from assets.resources import WorkspaceParam
from assets.study.policies import policies_of
from assets.study.split import study_of
from nextpoll.compiled import source_digest
from nextpoll.errors import NextpollError
from nextpoll.scheduling.plan import to_records
from nextpoll.scheduling.policy import Policy
from nextpoll.scheduling.registry import POLICIES
from warehouse.artifacts import Artifacts
from warehouse.derived import Derived, digest, read_derived, write_derived


class _RangedPartitions(dg.MultiPartitionsDefinition):
    """Partitions in two dimensions, of which one run may take a range.

    A job's backfill copies its first key's tags to every run, and leaves out only the tag of the
    whole key. A tag for each dimension would stay, and Dagster prefers those to the run's range.
    """

    def get_tags_for_partition_key(self, partition_key: str) -> Mapping[str, str]:
        return dg.PartitionsDefinition.get_tags_for_partition_key(self, partition_key)


REPLAYS = _RangedPartitions(
    {"dataset": DATASETS, "algorithm": dg.StaticPartitionsDefinition(list(POLICIES))}
)

# A run over many partitions is cut into steps, which spread over workers where there are any.
# A step per partition would cost more in bookkeeping than most replays take.
_MOST_STEPS = 4


@dg.op(
    ins={"after": dg.In(dg.Nothing), "split": dg.In(dg.Nothing)},
    out=dg.DynamicOut(),
)
def share_out(context: dg.OpExecutionContext) -> Iterator[dg.DynamicOutput[None]]:
    for step in range(min(_MOST_STEPS, len(context.partition_keys))):
        yield dg.DynamicOutput(None, mapping_key=str(step))


@dg.op
def replay_share(context: dg.OpExecutionContext, workspace: WorkspaceParam, share: Any) -> Any:
    artifacts = workspace.artifacts
    own = _partitions(context)[int(context.get_mapping_key() or 0) :: _MOST_STEPS]
    for dataset in dict.fromkeys(dataset for dataset, _ in own):
        split, fitted = (required(artifacts, a, dataset) for a in ("feed_split", "fitted_policies"))
        study, policies = study_of(split, fitted_policies=fitted), policies_of(fitted)
        for policy in (policies[name] for of, name in own if of == dataset):
            if _current(artifacts, dataset, split, policy) is None:
                say(context, f"Replaying {policy.name}.")
                feeds, summaries = study.replayed(policy)
                facts = {"inputs": _inputs(split, policy), "summaries": summaries.to_dicts()}
                stored = Derived(feeds, split.origin, facts)
                write_derived(artifacts, "replay", f"{dataset}/{policy.name}", stored)


@dg.op(code_version="1")
def record_replays(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam, shares: Any
) -> Any:
    origins = {}
    for key, (dataset, name) in zip(context.partition_keys, _partitions(context), strict=True):
        stored = required(workspace.artifacts, "replay", f"{dataset}/{name}")
        summary = stored.frame("summaries").filter(protocol="published").row(-1, named=True)
        shown_keys = ("set", "requests", "polls_per_feed_day", "mean_delay_seconds", "delay_ratio")
        context.add_asset_metadata({name: summary[name] for name in shown_keys}, partition_key=key)
        origins[dataset] = required(workspace.artifacts, "fitted_policies", dataset)
    versions = [(fitted.origin, fitted.facts) for fitted in origins.values()]
    context.set_data_version(context.asset_key, dg.DataVersion(digest(versions)))


@dg.graph_asset(
    partitions_def=REPLAYS,
    ins={name: dg.AssetIn(dagster_type=dg.Nothing) for name in ("feed_split", "fitted_policies")},
    backfill_policy=dg.BackfillPolicy.single_run(),
    group_name="replay",
    kinds={"numba"},
    metadata={"holds_text": False},
    code_version="1",
)
def replay(feed_split: Any, fitted_policies: Any) -> Any:
    """One row per feed and protocol: the requests spent and the delay under one policy."""
    shares = share_out(split=feed_split, after=fitted_policies)
    return record_replays(shares.map(replay_share).collect())


def load_replays(
    artifacts: Artifacts, dataset: str, split: Derived, policies: Iterable[Policy]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Read the scores per feed and the summaries of these policies, all of this very study."""
    found = {policy.name: _current(artifacts, dataset, split, policy) for policy in policies}
    if missing := [name for name, stored in found.items() if stored is None]:
        raise NextpollError(
            f"The replays of {', '.join(missing)} are missing or come from different snapshots or "
            "settings, and are never mixed. Backfill them, or launch the job 'study'."
        )
    replays = [stored for stored in found.values() if stored]
    summaries = [stored.frame("summaries") for stored in replays]
    return pl.concat(stored.table for stored in replays), pl.concat(summaries)


def _partitions(context: dg.OpExecutionContext | dg.AssetExecutionContext) -> list[tuple[str, str]]:
    keys = (REPLAYS.get_partition_key_from_str(key) for key in context.partition_keys)
    return [(key.keys_by_dimension["dataset"], key.keys_by_dimension["algorithm"]) for key in keys]


def _inputs(split: Derived, policy: Policy) -> str:
    return digest(
        split.origin, to_records([policy]), source_digest("scheduling"), source_digest("study")
    )


def _current(artifacts: Artifacts, dataset: str, split: Derived, policy: Policy) -> Derived | None:
    """Return the stored replay if its inputs are the same, so that a study can resume."""
    stored = read_derived(artifacts, "replay", f"{dataset}/{policy.name}")
    return stored if stored and stored.facts["inputs"] == _inputs(split, policy) else None
