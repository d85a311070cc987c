"""Writes a study into one zip file, from which anyone can repeat it."""

import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import polars as pl

from nextpoll.errors import NextpollError
from nextpoll.study.draws import Draws
from nextpoll.study.record import SNAPSHOT, TUNING, StudyRecord
from nextpoll.study.setting_up import tagged_posts
from warehouse.exporter import output_file, pseudonyms
from warehouse.study.bundles import FORMAT, MANIFEST, POSTS, TEXT, TEXT_MODELS, results_as_csv
from warehouse.study.shelf import Shelf
from warehouse.study.snapshots import Snapshot

_ROWS_AT_A_TIME = 200_000
_README = f"""\
This is a study of when to poll feeds, made by nextpoll. To repeat it and check its results:

    nextpoll run THIS-FILE.zip

{MANIFEST} has the settings, the versions, the feeds, and their places in the split.
{POSTS} has a row per post: its feed's number among those, and its times in seconds since 1970.
{TEXT}, if it is here, has each post's text on the line of the same number.
tables/ has the results.
"""


def write_bundle(
    shelf: Shelf, study: StudyRecord, path: Path, key: bytes | None, with_text: bool
) -> str:
    """Write the bundle, with pseudonyms if there is a key, and say what it holds."""
    if study.lacks_posts or SNAPSHOT not in study.tables:
        cause = study.removed or "Its posts are no longer there."
        raise NextpollError(
            f"Nobody could repeat the study {study.title}. {cause} Make a new one with "
            "'nextpoll run', and bundle that."
        )
    if with_text and study.removed:
        raise NextpollError(
            f"The study {study.title} has no text left. {study.removed} Leave out --with-text."
        )
    snapshot = shelf.read(SNAPSHOT, study.tables[SNAPSHOT])
    assert isinstance(snapshot, Snapshot)
    tags = study.options.get("tags", ())
    chosen = tagged_posts(snapshot.table, tags, snapshot.facts.get("tags", {}))
    posts = snapshot.table.filter(chosen)
    feed_ids = posts["feed_id"].unique(maintain_order=True)
    draws = Draws.of(study.settings["seed"], snapshot.facts.get("draws"), feed_ids)
    places = draws.carried(feed_ids.to_list())["places"]
    models = shelf.table(study, "classifiers")["model"].unique(maintain_order=True)
    lacking = [] if with_text else models.filter(models.str.contains(TEXT_MODELS)).to_list()
    tuning = shelf.read(TUNING, study.tables[TUNING]) if TUNING in study.tables else None
    manifest = {
        "format": FORMAT,
        "options": {**study.options, "tags": [], "batch": study.settings.get("batch")},
        "policies": study.policies,
        "sweeps_all_feeds": study.sweeps_all_feeds,
        "is_sample": study.is_sample,
        "code": study.code,
        "versions": study.versions,
        "answer": study.answer[:2],
        "cannot_repeat": lacking,
        "tuning": tuning and tuning.facts["policies"][0],
        "feeds": (pseudonyms(feed_ids, key) if key else feed_ids).to_list(),
        "places": list(places.values()),
    }
    number = pl.col("feed_id").replace_strict(feed_ids, range(len(feed_ids)), return_dtype=pl.Int64)
    times = posts.select(number.alias("feed"), pl.exclude("feed_id", "post_id"))
    with output_file(path) as file, zipfile.ZipFile(file, "w") as archive:
        with _member(archive, MANIFEST) as member:
            member.write(json.dumps(manifest).encode())
        with _member(archive, "README.txt") as member:
            member.write(_README.encode())
        with _member(archive, POSTS) as member:
            for piece, rows in enumerate(times.iter_slices(_ROWS_AT_A_TIME)):
                member.write(rows.write_csv(include_header=piece == 0).encode())
        if with_text:
            with _member(archive, TEXT) as member:
                member.writelines(f"{json.dumps(t)}\n".encode() for t in _texts(snapshot, chosen))
        for name, content in results_as_csv(shelf, study, key):
            with _member(archive, name) as member:
                member.write(content)
    said = (
        f"Wrote {path}: {len(posts):,} post times of {len(feed_ids):,} feeds, "
        f"{'under pseudonyms' if key else 'with their names'}, {'with' if with_text else 'without'}"
        " text."
    )
    if lacking:
        said += f" Without text, these classifiers cannot be repeated: {', '.join(lacking)}."
    return said + (" The text itself may name people." if key and with_text else "")


def _member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    info = zipfile.ZipInfo(name)  # Without a date, so that a study always gives the same file.
    info.compress_type, info.external_attr = zipfile.ZIP_DEFLATED, 0o644 << 16
    return archive.open(info, "w", force_zip64=name in (POSTS, TEXT))


def _texts(snapshot: Snapshot, chosen: pl.Series) -> Iterator[Any]:
    start = 0
    for texts in snapshot.texts():
        yield from texts.filter(chosen.slice(start, len(texts)))
        start += len(texts)
