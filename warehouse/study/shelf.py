"""Keeps a dataset's studies, makes one of them live, and prunes the old ones.

The live study's tables are also at ``ASSET/DATASET.parquet``, where the poller reads its plan and
where stages that are launched by themselves work.
"""

import secrets
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import polars as pl
from filelock import FileLock
from xxhash import xxh3_64_hexdigest

from nextpoll.errors import NextpollError
from nextpoll.names import DEFAULT_NAME
from nextpoll.scheduling.registry import POLICIES
from nextpoll.study.catalog import STUDIES_FOLDER, Catalog
from nextpoll.study.record import LIVE, SNAPSHOT, TUNING, StudyRecord, plan_change, plan_digest
from nextpoll.study.tables import Facts
from nextpoll.times import WEEK
from warehouse.artifacts import DamagedArtifactError
from warehouse.derived import Derived, derived_path, read_derived
from warehouse.holders import is_dead
from warehouse.study.plans import plan_of
from warehouse.study.snapshots import open_snapshot
from warehouse.workspace import Workspace

PLAN = "polling_plan"
FIGURES = "figures"
FITS = "fits"
CURVE_REPLAYS = "curve_replays"
# These are no assets. They only spare a later study of the snapshot some work.
SAVED_WORK = (FIGURES, FITS, CURVE_REPLAYS)
STUDY_ASSETS = (
    *(SNAPSHOT, "validation", "feed_split", "fitted_policies", "parameter_sweeps"),
    *("optimum_labels", "feed_features", "classifiers", "strategy_comparison", "budget_curve"),
    PLAN,
)
REPORT_PAGES = ("feeds.csv", "index.html")
COMPARISONS = "comparisons"


def new_study_id() -> str:
    # The letter keeps YAML and spreadsheets from reading an id as a number.
    return f"s{secrets.token_hex(4)[1:]}"


class Shelf(Catalog):
    """A dataset's studies. Whatever changes them holds ``lock``."""

    def __init__(self, workspace: Workspace, dataset: str) -> None:
        super().__init__(workspace.artifacts, dataset)
        self.workspace = workspace
        self.files = workspace.artifacts.within(self.folder)
        self.lock = FileLock(workspace.home / "studies.lock", is_singleton=True)
        self.reports = workspace.reports / dataset

    def studies(self) -> list[StudyRecord]:
        if not self.files.exists(LIVE) and self.workspace.artifacts.exists(self._own(PLAN)):
            self.open()
        return super().studies()

    def open(self) -> None:
        """Start keeping studies, with the one that a release before this left, if there is one."""
        if self.files.exists(LIVE):
            return
        with self.lock:
            if not self.files.exists(LIVE):
                page = self.reports / REPORT_PAGES[-1]
                made_at = page.stat().st_mtime if page.exists() else time.time()
                released = self.gathered(StudyRecord(new_study_id(), made_at))
                if released and not super().studies():
                    pages = [self.reports / name for name in REPORT_PAGES]
                    found = {each.name: each.read_bytes() for each in pages if each.exists()}
                    self.write_report(released, found)
                    self.save(released)
                self.files.write_bytes(LIVE, b"")

    def gathered(self, study: StudyRecord) -> StudyRecord | None:
        """Take in those of the dataset's own tables that belong to its plan."""
        found = dict(self._own_tables())
        plan, split = found.get(PLAN), found.get("feed_split")
        if not (plan and split and belongs(split, plan)):
            return None
        tables, snapshot = {}, plan.origin["snapshot"]
        for name, stored in found.items():
            if belongs(stored, plan) or (
                name == TUNING and suits(stored, plan.origin["settings"]["seed"])
            ):
                asset, own = name.partition("/")[0], self._own(name)
                if name != SNAPSHOT:
                    content = xxh3_64_hexdigest(self.workspace.artifacts.read_bytes(own))
                    tables[name] = f"{snapshot}-{stored.facts.get('inputs') or content}"
                path = derived_path(asset, tables.setdefault(name, snapshot))
                if not self.files.exists(path):
                    self.workspace.artifacts.link(own, f"{self.folder}/{path}")
        fitted, sweeps = (found.get(name) for name in ("fitted_policies", "parameter_sweeps"))
        tags = self.workspace.artifacts.read_tagged_table(self._own(PLAN))[1]
        return replace(
            concluded(study, plan),
            options=split.facts["config"],
            policies={
                record["policy"]: record["format"]
                for record in (fitted.facts["policies"] if fitted else ())
                if record["policy"] not in POLICIES
            },
            sweeps_all_feeds=bool(sweeps and sweeps.facts.get("all_feeds")),
            versions=study.versions or {"nextpoll": tags["code_version"]},
            tables=tables,
        )

    def _own_tables(self) -> Iterator[tuple[str, Derived]]:
        artifacts = self.workspace.artifacts
        for name in (*STUDY_ASSETS, TUNING, *self.own_replays()):
            with suppress(DamagedArtifactError):
                if name == SNAPSHOT:
                    stored: Derived | None = open_snapshot(artifacts, self.dataset)
                else:
                    stored = read_derived(artifacts, *self.own_place(name))
                if stored:
                    yield name, stored

    def own_replays(self) -> list[str]:
        files = self.workspace.artifacts.names(f"replay/{self.dataset}")
        return [f"replay/{name[:-8]}" for name in files if name.endswith(".parquet")]

    def own_place(self, name: str) -> tuple[str, str]:
        """Return the asset and the partition of one of the dataset's own tables."""
        asset, _, policy = name.partition("/")
        return asset, f"{self.dataset}/{policy}" if policy else self.dataset

    def _own(self, name: str) -> str:
        return derived_path(*self.own_place(name))

    def stored(self, asset: str, key: str) -> tuple[pl.DataFrame, Facts]:
        found = self.read(asset, key)
        return found.table, found.facts

    def read(self, asset: str, key: str) -> Derived:
        files = self.files
        found = open_snapshot(files, key) if asset == SNAPSHOT else read_derived(files, asset, key)
        if found is None:
            raise NextpollError(
                f"The artifact {self.folder}/{derived_path(asset, key)} is missing. Restore it, "
                "or make a new study with 'nextpoll run'."
            )
        return found

    def save(self, study: StudyRecord) -> None:
        kind = "running" if study.holder else "kept"
        self.files.write_bytes(record_path(kind, study.study_id), study.dumps())

    def report_folder(self, study: StudyRecord) -> Path:
        return self.reports / STUDIES_FOLDER / study.study_id

    def write_report(self, study: StudyRecord, pages: Mapping[str, bytes]) -> None:
        for name, content in pages.items():
            path = self.report_folder(study) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)

    def adopt(self, study: StudyRecord) -> str:
        """Make the study's plan and report the dataset's, and say what that changes."""
        artifacts = self.workspace.artifacts
        with self.lock:
            before = self.live()
            plan_of(self.read(PLAN, study.tables[PLAN]))  # Refuses one that the poller would.
            replays = [name for name in study.tables if name.startswith("replay/")]
            for name in {*self.own_replays(), *replays, *STUDY_ASSETS} - {PLAN}:
                path = derived_path(name.partition("/")[0], study.tables.get(name, ""))
                if self.files.exists(path):
                    artifacts.link(f"{self.folder}/{path}", self._own(name))
                else:
                    artifacts.remove(self._own(name))
            self._show_report(study)
            self.files.write_bytes(LIVE, study.study_id.encode())
            # A copy, so that adopting the study again mends the poller's file if that is damaged.
            content = self.files.read_bytes(derived_path(PLAN, study.tables[PLAN]))
            artifacts.write_bytes(self._own(PLAN), content)
            self.prune()
            change = plan_change(before, study)
            if before and before.plan != study.plan and before in self.studies():
                name = "" if self.dataset == DEFAULT_NAME else f" --name {self.dataset}"
                change += f" To go back, run 'nextpoll adopt {before.title}{name}'."
        return change

    def _show_report(self, study: StudyRecord) -> None:
        folder = self.report_folder(study)
        shutil.rmtree(self.reports / FIGURES, ignore_errors=True)
        if (folder / FIGURES).exists():
            shutil.copytree(folder / FIGURES, self.reports / FIGURES)
        for page in REPORT_PAGES:
            if (folder / page).exists():
                self.workspace.write_report(
                    self.dataset, (folder / page).read_bytes().decode(), page
                )
            else:  # The report is on the machine that asked for the study.
                (self.reports / page).unlink(missing_ok=True)

    def forget(self, study: StudyRecord) -> None:
        with self.lock:
            if study == self.live():
                raise NextpollError(
                    f"The study {study.title} is the live plan. Make another one live first, with "
                    "'nextpoll adopt'."
                )
            self.files.remove(record_path("kept", study.study_id))
            self.tidy()

    def prune(self) -> None:
        """Forget the unlabelled studies but for the live one and the newest."""
        with self.lock:
            live = self.live()
            unlabelled = [study for study in reversed(self.studies()) if not study.label]
            for study in unlabelled[self.workspace.config.study.keep :]:
                if study != live:
                    self.files.remove(record_path("kept", study.study_id))
            self.tidy()

    def running(self) -> list[StudyRecord]:
        """List the studies in progress, and drop those whose process has died."""
        living = []
        for study in self.records("running"):
            if is_dead(study.holder or "") or study.created_at < time.time() - WEEK:
                self.files.remove(record_path("running", study.study_id))
            else:
                living.append(study)
        return living

    def tidy(self) -> None:
        """Remove every file that no kept study needs, and that no running one might."""
        with self.lock:
            running, kept = self.running(), self.studies()
            needed = {
                derived_path(name.partition("/")[0], key)
                for study in (*kept, *running)
                for name, key in study.tables.items()
            }
            spared = tuple(filter(None, (n for s in running for n in (s.study_id, s.snapshot))))
            for asset in (*STUDY_ASSETS, *SAVED_WORK, TUNING, "replay"):
                for name in self.files.names(asset):
                    if f"{asset}/{name}" not in needed and not name.startswith(spared):
                        self.files.remove(f"{asset}/{name}")
            ids = {study.study_id for study in (*kept, *running)}
            for kind in (STUDIES_FOLDER, COMPARISONS):
                for folder in (self.reports / kind).glob("*"):
                    if not ids.issuperset(folder.name.split("-")):
                        shutil.rmtree(folder, ignore_errors=True)


def belongs(table: Derived, split: Derived) -> bool:
    """Tell whether a table has the snapshot of ``split``, and those settings that it names."""
    own, whole = (each.origin.get("settings", {}) for each in (table, split))
    same_posts: bool = table.origin["snapshot"] == split.origin["snapshot"]
    return same_posts and own.items() <= whole.items()


def suits(tuning: Derived, seed: int) -> bool:
    """Tell whether a study may use a tuning. Under another seed, it has seen the holdout."""
    return bool(tuning.origin["settings"]["seed"] == seed)


def concluded(study: StudyRecord, plan: Derived) -> StudyRecord:
    return replace(
        study,
        snapshot=plan.origin["snapshot"],
        settings=plan.origin["settings"],
        plan=plan_digest(plan.origin, plan.facts),
        strategy=plan.facts["strategy"],
        metrics=plan.facts["expected"],
    )


def record_path(kind: str, study_id: str) -> str:
    """Return where a shelf has the record of a study that is "running" or "kept"."""
    return f"{kind}/{study_id}.json"
