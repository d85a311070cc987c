"""Where a study's stages read and write, so that studies which run at once never meet."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from nextpoll.errors import NextpollError
from nextpoll.names import checked_name
from nextpoll.scheduling.registry import further_policies
from nextpoll.study.record import LIVE, SNAPSHOT, TUNING, StudyRecord, code_version, versions
from warehouse.artifacts import Artifacts, DamagedArtifactError
from warehouse.datasets import holds_sample
from warehouse.derived import Derived, derived_path, digest, read_derived, write_derived
from warehouse.holders import this_process
from warehouse.study.carried import read_draws
from warehouse.study.shelf import (
    PLAN,
    SAVED_WORK,
    STUDY_ASSETS,
    Shelf,
    concluded,
    new_study_id,
    record_path,
)
from warehouse.study.skipped import skipped_notice
from warehouse.study.snapshots import Snapshot, freeze_snapshot, open_snapshot
from warehouse.validation.post_suites import SNAPSHOT_RULES

# No budget, batch or further policy changes these, so a trial at another takes them as they are.
_SHARED = (
    *("parameter_sweeps", "optimum_labels", "feed_features", "classifiers"),
    *("strategy_comparison", *SAVED_WORK),
)
_NOT_SHARED = ("budget", "total_budget", "policies", "batch")


class Desk:
    """The dataset's own tables, on which a stage works when it is launched by itself."""

    def __init__(self, shelf: Shelf) -> None:
        self.shelf, self.dataset = shelf, shelf.dataset

    def _place(self, asset: str) -> tuple[Artifacts, str]:
        return self.shelf.workspace.artifacts, self.dataset

    def _replay_place(self, policy: str, inputs: str) -> tuple[Artifacts, str]:
        return self.shelf.workspace.artifacts, f"{self.dataset}/{policy}"

    def read(self, asset: str) -> Derived | None:
        files, key = self._place(asset)
        return open_snapshot(files, key) if asset == SNAPSHOT else read_derived(files, asset, key)

    def write(self, asset: str, derived: Derived) -> None:
        if asset not in SAVED_WORK:
            self.shelf.open()
            write_derived(self.shelf.workspace.artifacts, asset, self.dataset, derived)

    def read_replay(self, policy: str, inputs: str) -> Derived | None:
        """Return the stored replay if it has these inputs."""
        files, key = self._replay_place(policy, inputs)
        stored = read_derived(files, "replay", key)
        return stored if stored and stored.facts["inputs"] == inputs else None

    def write_replay(self, policy: str, replay: Derived) -> None:
        self.shelf.open()
        files, key = self._replay_place(policy, replay.facts["inputs"])
        write_derived(files, "replay", key, without_budget(replay))

    def freeze(self) -> Snapshot:
        self.shelf.open()
        return self._frozen(self.shelf.workspace.artifacts, self.dataset)

    def _frozen(self, files: Artifacts, key: str) -> Snapshot:
        database = self.shelf.workspace.database
        return freeze_snapshot(database, files, self.dataset, key, read_draws(self.shelf))

    def policy_names(self, given: Sequence[str]) -> list[str]:
        """Name the policies that take part beside the shipped ones."""
        return list(further_policies(given))

    def record(self) -> StudyRecord:
        return new_record(self.shelf)

    def finish(self, study: StudyRecord, pages: Mapping[str, bytes]) -> Path:
        """Store the report, with which the study is complete, and return its folder."""
        with self.shelf.lock:
            self.shelf.open()
            kept = self.shelf.gathered(study)
            if kept is None:
                raise NextpollError("Another run replaced this study's tables. Repeat this one.")
            self.shelf.write_report(kept, pages)
            self.shelf.save(kept)
            self.shelf.adopt(kept)
        return self.shelf.reports


class Draft(Desk):
    """A whole study in progress. It works among the kept studies' files, and takes up theirs."""

    def __init__(self, shelf: Shelf, study_id: str) -> None:
        super().__init__(shelf)
        self.study_id = study_id

    def record(self) -> StudyRecord:
        try:
            return StudyRecord.loads(
                self.shelf.files.read_bytes(record_path("running", self.study_id))
            )
        except FileNotFoundError:
            raise NextpollError(
                "This study has ended, or posts that it used were deleted meanwhile. Start it "
                "again with 'nextpoll run'."
            ) from None

    def note(self, tables: Mapping[str, str], **changes: Any) -> None:
        with self.shelf.lock:
            study = self.record()
            self.shelf.save(replace(study, tables={**study.tables, **tables}, **changes))

    def _place(self, asset: str) -> tuple[Artifacts, str]:
        study = self.record()
        if asset in (SNAPSHOT, TUNING):
            return self.shelf.files, study.tables.get(asset, "")
        inputs: list[Any] = [study.options, study.policies, study.tables.get(TUNING)]
        if asset == "validation":
            inputs = [repr(SNAPSHOT_RULES)]
        elif asset in _SHARED:
            inputs = [{name: v for name, v in study.options.items() if name not in _NOT_SHARED}]
            inputs.append(asset == "parameter_sweeps" and study.sweeps_all_feeds)
        return self.shelf.files, f"{study.snapshot}-{digest(code_version(), inputs)}"

    def _replay_place(self, policy: str, inputs: str) -> tuple[Artifacts, str]:
        return self.shelf.files, f"{self.record().snapshot}-{inputs}"

    def has(self, asset: str) -> bool:
        files, key = self._place(asset)
        return files.exists(derived_path(asset, key))

    def write(self, asset: str, derived: Derived) -> None:
        if asset == TUNING:
            super().write(asset, derived)  # Later studies of the dataset use it too.
            self.take_tuning(derived)
            return
        with suppress(DamagedArtifactError):
            if self.read(asset):  # It is a kept study's, and those never change.
                return
        files, key = self._place(asset)
        write_derived(files, asset, key, without_budget(derived) if asset in _SHARED else derived)

    def take_tuning(self, tuning: Derived) -> None:
        key = digest(tuning.origin, tuning.facts)
        with self.shelf.lock:
            write_derived(self.shelf.files, TUNING, key, tuning)
            self.note({TUNING: key})

    def freeze(self) -> Snapshot:
        """Return the snapshot that the study was started from, or else take one now."""
        if not self.record().snapshot:
            self.take_snapshot(self._frozen(self.shelf.files, self.study_id).origin["snapshot"])
        snapshot = self.shelf.read(SNAPSHOT, self.record().snapshot)
        assert isinstance(snapshot, Snapshot)
        return snapshot

    def take_snapshot(self, snapshot: str) -> None:
        """Give the snapshot that was written under the study's id its lasting name."""
        written, lasting = (derived_path(SNAPSHOT, key) for key in (self.study_id, snapshot))
        with self.shelf.lock:
            self.note({SNAPSHOT: snapshot}, snapshot=snapshot)
            if not self.shelf.files.exists(lasting):  # Else it is a kept study's, and stays.
                self.shelf.files.link(written, lasting)
            self.shelf.files.remove(written)

    def policy_names(self, given: Sequence[str]) -> list[str]:
        return list(self.record().policies)

    def finish(self, study: StudyRecord, pages: Mapping[str, bytes]) -> Path:
        with self.shelf.lock:
            self.note({}, answer=study.answer)
            self.shelf.write_report(study, pages)
        return self.shelf.report_folder(study) if study.label else self.shelf.reports

    def keep(self, replays: Mapping[str, str]) -> StudyRecord:
        """Put the finished study on the shelf. ``replays`` has each policy's inputs."""
        with self.shelf.lock:
            study = self.record()
            tables = {name: self._place(name)[1] for name in (*STUDY_ASSETS, *SAVED_WORK)}
            tables |= {f"replay/{name}": f"{study.snapshot}-{key}" for name, key in replays.items()}
            study = concluded(study, self.shelf.read(PLAN, tables[PLAN]))
            kept = replace(
                study, holder=None, created_at=time.time(), tables={**study.tables, **tables}
            )
            self.shelf.save(kept)
        return self.shelf.find(kept.study_id)


def new_record(shelf: Shelf) -> StudyRecord:
    """Start the record of a study of the dataset's present posts."""
    with shelf.workspace.database.read() as connection:
        return StudyRecord(
            new_study_id(),
            time.time(),
            is_sample=holds_sample(connection, shelf.dataset),
            skipped=skipped_notice(connection, shelf.dataset),
            code=code_version(),
            versions=versions(),
        )


def check_label(shelf: Shelf, label: str) -> None:
    """Refuse a label that would not name one study for good."""
    if checked_name(label) == LIVE:
        raise NextpollError(f"{LIVE!r} always names the live study. Choose another label.")
    if any(label in (each.label, each.study_id) for each in (*shelf.studies(), *shelf.running())):
        raise NextpollError(
            f"The dataset {shelf.dataset!r} has a study {label!r} already, and studies never "
            "change. Choose another label, or delete that one with 'nextpoll forget'."
        )


@contextmanager
def drafting(shelf: Shelf, study: StudyRecord) -> Iterator[Draft]:
    """Work on a study. If it fails, what it has finished waits for the next attempt."""
    with shelf.lock:
        shelf.open()
        if study.label is not None:
            check_label(shelf, study.label)
        shelf.save(replace(study, holder=this_process()))
    try:
        yield Draft(shelf, study.study_id)
    finally:
        was_cancelled = not shelf.files.exists(running := record_path("running", study.study_id))
        shelf.files.remove(running)
        if was_cancelled:
            shelf.tidy()


def without_budget(derived: Derived) -> Derived:
    """Leave out the budget and the batch, on neither of which the table depends."""
    own = derived.origin["settings"]
    settings = {name: value for name, value in own.items() if name not in ("budget", "batch")}
    return replace(derived, origin={**derived.origin, "settings": settings})
