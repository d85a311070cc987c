"""Reads a file of posts as an import would, without storing it."""

import polars as pl

from warehouse.imports.options import ImportOptions
from warehouse.imports.staging import staged
from warehouse.reading.sources import ignore


def read_posts(path, options=None, warn=ignore):
    with staged(path, options or ImportOptions(), warn) as file:
        return pl.concat(file.posts()).drop("platform")
