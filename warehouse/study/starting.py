"""Starts a study from the present posts, from a kept study or from a bundle."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from nextpoll.errors import NextpollError
from nextpoll.scheduling.registry import further_policies, policy_named
from nextpoll.study.options import StudyOptions
from nextpoll.study.record import SNAPSHOT, TUNING, StudyRecord, differences
from warehouse.datasets import dataset_names
from warehouse.derived import read_derived
from warehouse.study.bundles import Bundle, is_bundle
from warehouse.study.desks import Draft, drafting, new_record
from warehouse.study.shelf import Shelf, suits
from warehouse.study.snapshots import write_snapshot

Warn = Callable[[str], None]


def source_among(files: Sequence[Path], study: str | None) -> str | Path | None:
    """Return the kept study or the bundle that a run starts from, if it starts from one."""
    bundles = [path for path in files if is_bundle(path)]
    if (study or bundles) and len(files) + bool(study) > 1:
        raise NextpollError(
            "A bundle or a kept study brings its own posts, and is never mixed with others. "
            "Name it alone."
        )
    return bundles[0] if bundles else study


@contextmanager
def started(
    shelf: Shelf, given: StudyOptions, label: str | None, source: str | Path | None, warn: Warn
) -> Iterator[Draft]:
    study = replace(new_record(shelf), label=label)
    if isinstance(source, Path):
        bundle = Bundle(source)
        study = _repeating(study, bundle.study, given, warn)
        with drafting(shelf, replace(study, label=label or _label_for_bundle(shelf))) as draft:
            snapshot = write_snapshot(shelf.files, study.study_id, bundle.posts(), bundle.facts)
            draft.take_snapshot(snapshot)
            if (tuning := bundle.tuning(snapshot)) and suits(tuning, study.options["seed"]):
                draft.take_tuning(tuning)
            yield draft
        return
    if source is None:
        live = shelf.live() if label else None
        options = _changed(live.options if live else {}, given)
        policies = {name: each.format for name, each in further_policies(options.policies).items()}
        study = replace(study, options=options.model_dump(), policies=policies)
        tuning = read_derived(shelf.workspace.artifacts, TUNING, shelf.dataset)
    else:
        earlier = shelf.find(source)
        if not (snapshot := earlier.tables.get(SNAPSHOT, "")):
            raise NextpollError(
                f"The posts of the study {earlier.title} are no longer there, so it cannot be "
                "repeated. Study the present ones with 'nextpoll run'."
            )
        if earlier.removed:
            warn(f"The study {earlier.title} may not come out as it did. {earlier.removed}")
        study = _repeating(study, earlier, given, warn)
        study = replace(study, snapshot=snapshot, tables={SNAPSHOT: snapshot})
        tuning = shelf.read(TUNING, earlier.tables[TUNING]) if TUNING in earlier.tables else None
    with drafting(shelf, study) as draft:
        if tuning and suits(tuning, study.options["seed"]):
            draft.take_tuning(tuning)
        yield draft


def verdict(
    shelf: Shelf, study: StudyRecord, source: str | Path | None, given: StudyOptions
) -> list[str]:
    """Say how far a study that repeats another has come out the same."""
    if source is None or given.model_fields_set:
        return []
    if isinstance(source, Path):
        return Bundle(source).checked_against(shelf, study)
    earlier = shelf.find(source)
    found = differences([earlier, study])
    return [
        f"The study {earlier.title} had another {name}, {before}, so figures may differ."
        for name, (before, _) in found.items()
        if name in ("code", "policies")
    ]


def _repeating(
    study: StudyRecord, earlier: StudyRecord, given: StudyOptions, warn: Warn
) -> StudyRecord:
    """Take over what went into the earlier study, as far as this workspace has it."""
    options, policies = _changed(earlier.options, given), {}
    for name in earlier.policies:
        try:
            policies[name] = policy_named(name).format
        except NextpollError:
            warn(f"The policy {name!r} is not set up here, and is left out.")
    added = further_policies(given.policies) if given.policies else {}
    policies |= {name: each.format for name, each in added.items()}
    named = [name for name in options.policies if name.strip().lower() in policies]
    return replace(
        study,
        options={**options.model_dump(), "policies": named},
        policies=policies,
        sweeps_all_feeds=earlier.sweeps_all_feeds,
        is_sample=earlier.is_sample,
        skipped=earlier.skipped,
    )


def _changed(options: Mapping[str, Any], given: StudyOptions) -> StudyOptions:
    changes = given.model_dump(exclude_unset=True)
    if changes.keys() & {"budget", "total_budget"}:
        changes = {"budget": None, "total_budget": None, **changes}
    return StudyOptions(**{**options, **changes})


def _label_for_bundle(shelf: Shelf) -> str | None:
    """Make a stranger's study a trial wherever its plan could reach the user's own feeds."""
    with shelf.workspace.database.read() as connection:
        if shelf.dataset not in dataset_names(connection) and not shelf.studies():
            return None
    taken = {study.label for study in (*shelf.studies(), *shelf.records("running"))}
    return next(label for number in count(1) if (label := f"bundle-{number}") not in taken)
