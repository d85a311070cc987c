"""Times an import and a snapshot: ``python -m benchmarks.imports [FILE]``.

Without a file it generates the published scale, 13,000 feeds with 4 million posts.
"""

import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from warehouse.imports.options import ImportOptions
from warehouse.imports.store import import_files
from warehouse.study.snapshots import content_hash, read_snapshot
from warehouse.validation.post_suites import validate_snapshot
from warehouse.workspace import Workspace


def generate(path: Path, batches: int = 40, feeds: int = 325, posts: int = 100_000) -> Path:
    random = np.random.default_rng(0)
    with path.open("wb") as file:
        for batch in range(batches):
            columns = {
                "feed_id": np.sort(random.integers(feeds, size=posts)) + batch * feeds,
                "post_id": random.integers(10**18, 2 * 10**18, posts),
                "published_at": random.integers(1_600_000_000, 1_700_000_000, posts),
            }
            rows = pl.DataFrame(columns).with_columns(pl.from_epoch("published_at"))
            rows.write_csv(file, include_header=not batch, datetime_format="%Y-%m-%dT%H:%M:%SZ")
    return path


@contextmanager
def timed(step: str) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{step:<14}{wall:6.1f} s wall {cpu:6.1f} s CPU, peak so far {peak:,.0f} MB")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(sys.argv[1]) if sys.argv[1:] else generate(Path(folder, "posts.csv"))
        database = Workspace(Path(folder)).database
        for step in ("import", "import again"):
            with timed(step):
                print(import_files(database, "posts", {path: ImportOptions()}, int(time.time())))
        with timed("snapshot"), database.read() as connection:
            snapshot = read_snapshot(connection, "posts")
            content_hash(snapshot)
        with timed("validation"):
            validate_snapshot(snapshot)


if __name__ == "__main__":
    main()
