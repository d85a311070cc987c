"""Lists, exports and compares kept studies."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from nextpoll.errors import NextpollError
from nextpoll.reports.page import Table
from nextpoll.study.comparing import Compared
from nextpoll.study.record import StudyRecord
from nextpoll.times import iso
from warehouse.exporter import pseudonyms
from warehouse.study.shelf import COMPARISONS, Shelf

LISTED = ("study_id", "label", "created_at", "snapshot", "budget", "delay_ratio", "live")
_MOST_COMPARED = 12


def listed(shelf: Shelf) -> list[tuple[Any, ...]]:
    """Return a row of ``LISTED`` for each study, oldest first."""
    live = shelf.live()
    return [
        (
            *(study.study_id, study.label, int(study.created_at), study.snapshot),
            *(float(study.settings["budget"]), study.metrics["delay_ratio"], study == live),
        )
        for study in shelf.studies()
    ]


def listing(shelf: Shelf) -> Table:
    frame = pl.DataFrame(listed(shelf), LISTED, orient="row")
    formats: dict[str, Any] = {"created_at": iso, "budget": ".3g", "delay_ratio": ".3f"}
    return Table(frame, columns={name: name for name in LISTED}, formats=formats)


def exported_table(
    shelf: Shelf,
    study: StudyRecord,
    name: str,
    key: bytes | None = None,
    feed_ids: Collection[str] | None = None,
) -> pl.DataFrame:
    """Read one of a study's tables, with pseudonyms if there is a key, and of some feeds or all."""
    table = shelf.table(study, name)
    if feed_ids is not None:
        if "feed_id" not in table.columns:
            raise NextpollError(f"The table {name} is not about feeds. Name none.")
        table = table.filter(pl.col("feed_id").is_in(list(feed_ids)))
    if key is None:
        return table
    personal = [each for each in ("feed_id", "post_id") if each in table.columns]
    table = table.with_columns(pseudonyms(table[each], key) for each in personal)
    return table.drop("examples", strict=False)


def write_comparison(shelf: Shelf, names: Sequence[str]) -> tuple[list[str], Path]:
    """Write the page that compares studies with the first, and return its findings and its path."""
    from nextpoll.study.report.comparison import comparison

    studies = list({study.study_id: study for study in map(shelf.find, names)}.values())
    if not 2 <= len(studies) <= _MOST_COMPARED:
        raise NextpollError(
            f"A comparison takes from 2 to {_MOST_COMPARED} different studies, not {len(studies)}. "
            "List them with 'nextpoll studies'."
        )
    tables = ("polling_plan", "replay", "curve_points")
    compared = [Compared(each, *(shelf.table(each, name) for name in tables)) for each in studies]
    findings, report = comparison(shelf.dataset, compared)
    folder = f"{COMPARISONS}/{'-'.join(study.study_id for study in studies)}"
    for name, content in report.files().items():
        shelf.workspace.write_report(f"{shelf.dataset}/{folder}", content.decode(), name)
    return findings, shelf.reports / folder / "index.html"
