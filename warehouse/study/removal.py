"""Takes deleted posts and expired text out of the kept studies, whose figures stay as they were.

A snapshot that loses anything loses all its text, since no classifier can be repeated from a part.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl

from nextpoll.reports.redaction import without_feeds
from nextpoll.study.record import SNAPSHOT, TUNING, StudyRecord
from warehouse.derived import Derived, derived_path, digest, read_derived, write_derived
from warehouse.formula_escaping import defused
from warehouse.scratch import whole_file
from warehouse.study.carried import read_draws, write_draws
from warehouse.study.shelf import STUDY_ASSETS, Shelf, new_study_id, record_path
from warehouse.study.snapshots import Snapshot, write_snapshot

_FEED = pl.col("feed_id")


@dataclass(frozen=True, eq=False)
class Removal:
    """What has gone: ``feeds``, only their ``posts``, or the text of the ``blanked`` posts."""

    feeds: Sequence[str] = ()
    posts: Sequence[str] = ()
    blanked: pl.Expr | None = None

    @classmethod
    def of_old_text(cls, feed_ids: Sequence[str], before: float) -> "Removal":
        return cls(blanked=_FEED.is_in(feed_ids) & (pl.col("first_seen_at") < before))

    @classmethod
    def of_text(cls, posts: Iterable[Sequence[str]]) -> "Removal":
        """``posts`` has the ``feed_id`` and the ``post_id`` of each."""
        ids = pl.concat_str("feed_id", "post_id", separator="\n")
        return cls(blanked=ids.is_in(list(map("\n".join, posts))))

    @property
    def whole_feeds(self) -> Sequence[str]:
        return () if self.posts else self.feeds

    def deleted(self) -> pl.Expr:
        return _FEED.is_in(self.feeds) & (pl.col("post_id").is_in(self.posts) | (not self.posts))

    def touches(self, snapshot: Snapshot) -> bool:
        if self.blanked is None:
            return not snapshot.table.filter(self.deleted()).is_empty()
        blanked = snapshot.table.select(self.blanked).to_series()
        has_text = (text.is_not_null() for text in snapshot.texts())
        return blanked.any() and (blanked & pl.concat(has_text)).any()

    def note(self) -> str:
        what = "Posts were deleted from it" if self.feeds else "Some of its text was erased"
        return f"{what} after it was made, and its snapshot has had no text since."


def remove_from_studies(shelf: Shelf, removal: Removal, copies: Collection[str]) -> None:
    """``copies`` names the assets whose tables hold text. Running studies that had it will fail."""
    gone = [pl.DataFrame(schema={"feed_id": pl.String, "time": pl.Int64})]

    @cache
    def rewritten(key: str) -> str:
        """Return the key of the snapshot after the removal, which is empty if nothing is left."""
        snapshot = shelf.read(SNAPSHOT, key)
        assert isinstance(snapshot, Snapshot)
        if not removal.touches(snapshot):
            return key
        gone.append(snapshot.table.filter(removal.deleted()).select("feed_id", "time"))
        rest = snapshot.table.filter(~removal.deleted()).with_columns(text=pl.lit(None, pl.String))
        if rest.is_empty():
            return ""
        facts, name = _without(snapshot.facts, removal.whole_feeds), new_study_id()
        new = write_snapshot(shelf.files, name, [rest], facts)
        shelf.files.link(derived_path(SNAPSHOT, name), derived_path(SNAPSHOT, new))
        return new

    with shelf.lock:
        for study in shelf.running():
            if not study.snapshot or rewritten(study.snapshot) != study.snapshot:
                shelf.files.remove(record_path("running", study.study_id))
        for study in shelf.studies():
            key = study.tables.get(SNAPSHOT, "")
            key = key if shelf.files.exists(derived_path(SNAPSHOT, key)) else ""
            if rewritten(key) != key if key else removal.feeds or study.tables.keys() & copies:
                snapshot = key and rewritten(key)
                shelf.save(_scrubbed(shelf, study, snapshot, removal, pl.concat(gone), copies))
            _scrub_report(shelf.report_folder(study), removal.whole_feeds)
        if removal.feeds:
            _scrub_own_tables(shelf, removal, pl.concat(gone), copies)
        shelf.tidy()


def _scrubbed(
    shelf: Shelf,
    study: StudyRecord,
    snapshot: str,
    removal: Removal,
    gone: pl.DataFrame,
    copies: Collection[str],
) -> StudyRecord:
    """Write the study's tables under new keys, which no later study will take for its own."""
    tables = {SNAPSHOT: snapshot} if snapshot else {}
    for name, key in study.tables.items():
        asset = name.partition("/")[0]
        if name == TUNING:
            tables[name] = key
        elif asset not in (SNAPSHOT, *copies) and (table := read_derived(shelf.files, asset, key)):
            tables[name] = f"removed-{digest(key)}"
            write_derived(shelf.files, asset, tables[name], _scrub(table, removal, gone))
    lacks_posts = study.lacks_posts or bool(removal.feeds)
    return replace(study, tables=tables, removed=removal.note(), lacks_posts=lacks_posts)


def _scrub_own_tables(
    shelf: Shelf, removal: Removal, gone: pl.DataFrame, copies: Collection[str]
) -> None:
    artifacts = shelf.workspace.artifacts
    for name in {*STUDY_ASSETS, *shelf.own_replays()} - {SNAPSHOT, *copies}:
        if table := read_derived(artifacts, *shelf.own_place(name)):
            write_derived(artifacts, *shelf.own_place(name), _scrub(table, removal, gone))
    _scrub_report(shelf.reports, removal.whole_feeds)
    if draws := read_draws(shelf):
        write_draws(shelf, _without({"draws": draws}, removal.whole_feeds)["draws"])


def _scrub(stored: Derived, removal: Removal, gone: pl.DataFrame) -> Derived:
    table, facts = stored.table, _without(stored.facts, removal.whole_feeds)
    if "feed_id" in table.columns:
        table = table.filter(~_FEED.is_in(removal.whole_feeds))
    if removal.posts and (lists := [name for name in ("times", "stated") if name in table.columns]):
        posts = table.explode(lists).join(
            gone, how="anti", left_on=["feed_id", lists[-1]], right_on=gone.columns,
            maintain_order="left",
        )  # fmt: skip
        table = posts.group_by("feed_id", "set", maintain_order=True).agg(lists)[table.columns]
    if "examples" in table.columns:
        table, facts = table.with_columns(examples=pl.lit("")), {}
    return Derived(table, stored.origin, {**facts, "inputs": ""} if "inputs" in facts else facts)


def _without(facts: Mapping[str, Any], feed_ids: Collection[str]) -> dict[str, Any]:
    left, unwanted = dict(facts), set(feed_ids)
    if "feed_ids" in left:
        left["feed_ids"] = [each for each in left["feed_ids"] if each not in unwanted]
    if tags := left.get("tags"):
        left["tags"] = {
            tag: [id_ for id_ in ids if id_ not in unwanted] for tag, ids in tags.items()
        }
    if draws := left.get("draws"):
        places = {each: own for each, own in draws["places"].items() if each not in unwanted}
        left["draws"] = {**draws, "places": places}
    return left


def _scrub_report(folder: Path, feed_ids: Sequence[str]) -> None:
    page, table = folder / "index.html", folder / "feeds.csv"
    if feed_ids and page.exists():
        with whole_file(page) as file:
            file.write(without_feeds(page.read_bytes().decode(), feed_ids).encode())
    if feed_ids and table.exists():
        cells = pl.DataFrame({"feed_id": feed_ids}).select(defused(_FEED)).to_series().to_list()
        rows = pl.read_csv(table.read_bytes(), infer_schema=False).filter(~_FEED.is_in(cells))
        with whole_file(table) as file:
            file.write(rows.write_csv().encode())
