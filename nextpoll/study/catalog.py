"""Finds a dataset's kept studies among the artifacts, and reads their tables.

They lie under ``studies/DATASET``: a record each in ``kept``, and their tables as
``ASSET/KEY.parquet``. A key starts with its snapshot's hash, and follows all else that the table
depends on, so studies share whatever they have in common.
"""

import io
import json
from contextlib import suppress
from typing import Protocol

import polars as pl

from nextpoll.errors import NextpollError
from nextpoll.names import checked_name
from nextpoll.study.record import LIVE, SNAPSHOT, StudyRecord, plan_digest
from nextpoll.study.tables import STUDY_TABLES, Facts

STUDIES_FOLDER = "studies"
_MOST_NAMED = 5


class Files(Protocol):
    def names(self, folder: str) -> list[str]: ...
    def read_bytes(self, path: str) -> bytes: ...


class Catalog:
    def __init__(self, artifacts: Files, dataset: str) -> None:
        self.dataset = checked_name(dataset)
        self.folder = f"{STUDIES_FOLDER}/{dataset}"
        self._artifacts = artifacts

    def studies(self) -> list[StudyRecord]:
        """List the kept studies, oldest first."""
        return self.records("kept")

    def records(self, kind: str) -> list[StudyRecord]:
        found = []
        for name in self._artifacts.names(folder := f"{self.folder}/{kind}"):
            if name.endswith(".json"):
                with suppress(FileNotFoundError):  # Another process may have pruned it just now.
                    found.append(self._record(f"{folder}/{name}"))
        return sorted(found, key=lambda study: study.created_at)

    def _record(self, path: str) -> StudyRecord:
        try:
            return StudyRecord.loads(self._artifacts.read_bytes(path))
        except (ValueError, KeyError, TypeError):
            raise NextpollError(f"The artifact {path} is damaged. Delete it.") from None

    def live(self) -> StudyRecord | None:
        """Return the study whose plan the poller reads. Of several alike, it is the adopted one."""
        studies = self.studies()
        try:
            tags = _tags(self._artifacts.read_bytes(f"polling_plan/{self.dataset}.parquet"))
            plan = plan_digest(tags["origin"], json.loads(tags["facts"]))
            adopted = self._artifacts.read_bytes(f"{self.folder}/{LIVE}").decode()
        except (FileNotFoundError, KeyError, ValueError, pl.exceptions.PolarsError):
            return None
        alike = [study for study in studies if study.plan == plan]
        return min(alike, key=lambda study: study.study_id != adopted, default=None)

    def find(self, name: str) -> StudyRecord:
        """Return the study of that label or id, or the live one for ``live``."""
        studies = self.studies()
        named = (study for study in studies if name in (study.study_id, study.label))
        if found := self.live() if name == LIVE else next(named, None):
            return found
        if not studies:
            raise NextpollError(
                f"The dataset {self.dataset!r} has no study. Check --name, or make one with "
                "'nextpoll run'."
            )
        newest = ", ".join(study.title for study in studies[-_MOST_NAMED:])
        raise NextpollError(
            f"The dataset {self.dataset!r} has no study {name!r}. The newest are {newest}; "
            "list all with 'nextpoll studies'."
        )

    def table_names(self, study: StudyRecord) -> list[str]:
        assets = {name.partition("/")[0] for name in study.tables}
        return [name for name, table in STUDY_TABLES.items() if table.asset in assets]

    def table(self, study: StudyRecord, name: str) -> pl.DataFrame:
        if name not in STUDY_TABLES:
            raise NextpollError(
                f"A study has no table {name!r}. Choose from {', '.join(STUDY_TABLES)}."
            )
        _, asset, view = STUDY_TABLES[name]
        keys = [key for own, key in study.tables.items() if own.partition("/")[0] == asset]
        if not keys:
            raise NextpollError(
                f"The study {study.title} has no table {name}. "
                f"{study.removed or 'It was not stored.'} Make a new one with 'nextpoll run'."
            )
        return pl.concat(view(*self.stored(asset, key)) for key in keys)

    def stored(self, asset: str, key: str) -> tuple[pl.DataFrame, Facts]:
        """Read a file's rows, without any text of posts, and its facts."""
        content = self._artifacts.read_bytes(f"{self.folder}/{asset}/{key}.parquet")
        rows = pl.scan_parquet(io.BytesIO(content))
        rows = rows.drop("text") if asset == SNAPSHOT else rows
        return rows.collect(), json.loads(_tags(content)["facts"])


def _tags(content: bytes) -> Facts:
    tags: Facts = json.loads(pl.read_parquet_metadata(io.BytesIO(content))["nextpoll"])
    return tags
