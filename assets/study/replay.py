"""Replays every policy over a dataset, and reads the replays back for later stages."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any

import dagster as dg
import polars as pl

from assets.io_manager import desk_of, required
from assets.partitions import DATASETS
from assets.progress import say
from assets.resources import WorkspaceParam
from assets.study.policies import policies_of
from assets.study.split import study_of
from nextpoll.errors import NextpollError
from nextpoll.scheduling.own import declared
from nextpoll.scheduling.plan import to_records
from nextpoll.scheduling.policy import Policy
from nextpoll.scheduling.registry import POLICIES
from nextpoll.study.record import code_version
from warehouse.derived import Derived, digest
from warehouse.study.desks import Desk, Draft, without_budget


class _RangedPartitions(dg.MultiPartitionsDefinition):
    """Partitions in two dimensions, of which one run may take a range.

    A job's backfill copies its first key's tags to every run, and leaves out only the tag of the
    whole key. A tag for each dimension would stay, and Dagster prefers those to the run's range.
    """

    def get_tags_for_partition_key(self, partition_key: str) -> Mapping[str, str]:
        return dg.PartitionsDefinition.get_tags_for_partition_key(self, partition_key)


def _algorithms() -> list[str]:
    """Name the shipped policies, and those that are declared as the definitions load."""
    try:
        return list(dict.fromkeys([*POLICIES, *declared()]))
    except NextpollError:  # The settings are wrong, which the first run will say.
        return list(POLICIES)


ALGORITHMS = _algorithms()
REPLAYS = _RangedPartitions(
    {"dataset": DATASETS, "algorithm": dg.StaticPartitionsDefinition(ALGORITHMS)}
)

# A run over many partitions is cut into steps, which spread over workers where there are any.
# A step per partition would cost more in bookkeeping than most replays take.
_MOST_STEPS = 4
_SHOWN = ("set", "requests", "polls_per_feed_day", "mean_delay_seconds", "delay_ratio")


@dg.op(
    ins={"after": dg.In(dg.Nothing), "split": dg.In(dg.Nothing)},
    out=dg.DynamicOut(),
)
def share_out(context: dg.OpExecutionContext) -> Iterator[dg.DynamicOutput[None]]:
    for step in range(min(_MOST_STEPS, len(context.partition_keys))):
        yield dg.DynamicOutput(None, mapping_key=str(step))


@dg.op
def replay_share(context: dg.OpExecutionContext, workspace: WorkspaceParam, share: Any) -> Any:
    partitions, step = _partitions(context), int(context.get_mapping_key() or 0)
    steps = min(_MOST_STEPS, len(partitions))
    for dataset in dict.fromkeys(dataset for dataset, _ in partitions):
        desk = desk_of(workspace, context.run, dataset)
        split, fitted = required(desk, "feed_split"), required(desk, "fitted_policies")
        policies = policies_of(fitted)
        # A policy that only this study names is no partition, and goes with any run.
        names = [name for of, name in partitions if of == dataset and name in policies]
        names += [name for name in policies if name not in ALGORITHMS]
        own = [policies[name] for name in names[step::steps]]
        if wanted := [policy for policy in own if not _current(desk, split, policy)]:
            study = study_of(split, fitted_policies=fitted)
            for policy in wanted:
                say(context, f"Replaying {policy.name}.")
                feeds, summaries = study.replayed(policy)
                facts = {"inputs": inputs_of(split, policy), "summaries": summaries.to_dicts()}
                desk.write_replay(policy.name, Derived(feeds, split.origin, facts))


@dg.op(code_version=code_version())
def record_replays(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam, shares: Any
) -> Any:
    @cache
    def study(dataset: str) -> tuple[Desk, Derived, Derived]:
        desk = desk_of(workspace, context.run, dataset)
        return desk, required(desk, "feed_split"), required(desk, "fitted_policies")

    origins = {}
    for key, (dataset, name) in zip(context.partition_keys, _partitions(context), strict=True):
        desk, split, origins[dataset] = study(dataset)
        if policy := policies_of(origins[dataset]).get(name):
            _, summaries = load_replays(desk, split, [policy])
            summary = summaries.filter(protocol="published").row(-1, named=True)
            context.add_asset_metadata({each: summary[each] for each in _SHOWN}, partition_key=key)
        elif not isinstance(desk, Draft):  # A repeated study keeps to the policies that it had.
            raise NextpollError(f"{name} has not been fitted. Materialize fitted_policies first.")
    versions = [(fitted.origin, fitted.facts) for fitted in origins.values()]
    context.set_data_version(context.asset_key, dg.DataVersion(digest(versions)))


@dg.graph_asset(
    partitions_def=REPLAYS,
    ins={name: dg.AssetIn(dagster_type=dg.Nothing) for name in ("feed_split", "fitted_policies")},
    backfill_policy=dg.BackfillPolicy.single_run(),
    group_name="replay",
    kinds={"numba"},
    metadata={"holds_text": False},
    code_version=code_version(),
)
def replay(feed_split: Any, fitted_policies: Any) -> Any:
    """One row per feed and protocol: the requests spent and the delay under one policy."""
    shares = share_out(split=feed_split, after=fitted_policies)
    return record_replays(shares.map(replay_share).collect())


def load_replays(
    desk: Desk, split: Derived, policies: Iterable[Policy]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Read the scores per feed and the summaries of these policies, all of this very study."""
    found = {policy.name: _current(desk, split, policy) for policy in policies}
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


def inputs_of(split: Derived, policy: Policy) -> str:
    """Return a digest of all that a replay depends on. The budget counts only through the price."""
    return digest(without_budget(split).origin, to_records([policy]), code_version())


def _current(desk: Desk, split: Derived, policy: Policy) -> Derived | None:
    return desk.read_replay(policy.name, inputs_of(split, policy))
