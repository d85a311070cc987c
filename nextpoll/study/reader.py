"""``nextpoll.read_study``: a kept study's settings and tables, for a notebook."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from nextpoll.home import REPORTS_FOLDER, home_folder
from nextpoll.names import DEFAULT_NAME
from nextpoll.study.catalog import STUDIES_FOLDER, Catalog
from nextpoll.study.record import LIVE


@dataclass(frozen=True, eq=False)
class KeptStudy:
    """A study as it was kept. ``metrics`` are its plan's figures on the held-out feeds.

    ``tables`` names what ``table`` can read. ``folder`` holds the report and its figures.
    """

    study_id: str
    label: str | None
    snapshot: str
    settings: dict[str, Any]
    metrics: dict[str, float]
    tables: list[str]
    folder: Path
    _read: Callable[[str], pl.DataFrame] = field(repr=False)

    def table(self, name: str) -> pl.DataFrame:
        """Read one of the study's tables."""
        return self._read(name)


def read_study(
    study: str = LIVE, *, name: str = DEFAULT_NAME, home: str | os.PathLike[str] | None = None
) -> KeptStudy:
    """Open a kept study.

    Args:
        study: Its label or id. By default it is the one whose plan is live.
        name: The dataset.
        home: The workspace. By default it is the one that the commands would use.
    """
    folder = home_folder() if home is None else Path(home).expanduser().resolve()
    elsewhere = home is None and os.environ.get("NEXTPOLL_ARTIFACTS_URL")
    catalog = Catalog(_Folder(elsewhere or str(folder / "artifacts")), name)
    found = catalog.find(study)
    return KeptStudy(
        found.study_id,
        found.label,
        found.snapshot,
        dict(found.settings),
        dict(found.metrics),
        catalog.table_names(found),
        folder / REPORTS_FOLDER / name / STUDIES_FOLDER / found.study_id,
        partial(catalog.table, found),
    )


class _Folder:
    def __init__(self, url: str) -> None:
        import fsspec

        self._files, self._root = fsspec.core.url_to_fs(url, use_listings_cache=False)

    def names(self, folder: str) -> list[str]:
        return [path.rpartition("/")[2] for path in self._files.find(f"{self._root}/{folder}")]

    def read_bytes(self, path: str) -> bytes:
        return bytes(self._files.cat_file(f"{self._root}/{path}"))
