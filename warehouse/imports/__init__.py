"""Post histories from files."""

from pathlib import Path

import polars as pl

from warehouse.imports.options import ImportOptions
from warehouse.imports.staging import staged
from warehouse.reading.sources import Warn, ignore


def read_posts(
    path: Path, options: ImportOptions | None = None, warn: Warn = ignore
) -> pl.DataFrame:
    """The posts that an import would store, in the file's order. Times are epoch seconds."""
    with staged(path, options or ImportOptions(), warn) as file:
        return pl.concat(file.posts()).drop("platform")
