"""Stores what assets derive: a Parquet file per asset and partition, stamped with its origin."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

import polars as pl

from nextpoll.errors import NextpollError
from warehouse.artifacts import Artifacts, Tags

_FORMAT = 1


@dataclass(frozen=True, eq=False)
class Derived:
    """A table with its ``origin`` (the snapshot's hash, the settings) and some small ``facts``."""

    table: pl.DataFrame
    origin: Mapping[str, Any]
    facts: Mapping[str, Any] = field(default_factory=dict)

    def frame(self, fact: str) -> pl.DataFrame:
        """Return a fact that is a list of rows as a table."""
        return pl.DataFrame(self.facts[fact], infer_schema_length=None)


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def write_derived(artifacts: Artifacts, asset: str, partition: str, derived: Derived) -> None:
    artifacts.write_table(derived_path(asset, partition), derived.table, tags_of(derived))


def read_derived(artifacts: Artifacts, asset: str, partition: str) -> Derived | None:
    """Read what the asset derived for the partition, or return None if it has not run."""
    path = derived_path(asset, partition)
    if not artifacts.exists(path):
        return None
    table, tags = artifacts.read_tagged_table(path)
    with artifacts.parsing(path):
        return from_tags(path, table, tags)


def derived_path(asset: str, partition: str) -> str:
    return f"{asset}/{partition}.parquet"


def tags_of(derived: Derived) -> Tags:
    return {
        "format": _FORMAT,
        "code_version": version("nextpoll"),
        "origin": derived.origin,
        # As text, which keeps the order of columns in the facts that are tables.
        "facts": json.dumps(derived.facts),
    }


def from_tags(path: str, table: pl.DataFrame, tags: Tags) -> Derived:
    if tags["format"] > _FORMAT:
        raise NextpollError(f"A newer nextpoll wrote the artifact {path}. Upgrade nextpoll.")
    return Derived(table, tags["origin"], json.loads(tags["facts"]))
