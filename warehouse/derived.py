"""What assets derive: one Parquet file per asset and partition, stamped with its origin."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

import polars as pl

from nextpoll.errors import NextpollError
from warehouse.artifacts import Artifacts

_FORMAT = 1


@dataclass(frozen=True, eq=False)
class Derived:
    """``origin`` holds the snapshot's hash and the settings; ``facts`` small further results."""

    table: pl.DataFrame
    origin: Mapping[str, Any]
    facts: Mapping[str, Any] = field(default_factory=dict)

    def frame(self, fact: str) -> pl.DataFrame:
        """A fact that is a list of rows."""
        return pl.DataFrame(self.facts[fact], infer_schema_length=None)


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def write_derived(artifacts: Artifacts, asset: str, partition: str, derived: Derived) -> None:
    tags = {
        "format": _FORMAT,
        "code_version": version("nextpoll"),
        "origin": derived.origin,
        # As text, which keeps the order of columns in the facts that are tables.
        "facts": json.dumps(derived.facts),
    }
    artifacts.write_table(_path(asset, partition), derived.table, tags)


def read_derived(artifacts: Artifacts, asset: str, partition: str) -> Derived | None:
    if not artifacts.exists(_path(asset, partition)):
        return None
    table, tags = artifacts.read_tagged_table(_path(asset, partition))
    if tags["format"] > _FORMAT:
        raise NextpollError(f"A newer nextpoll wrote {asset} of {partition}. Upgrade nextpoll.")
    return Derived(table, tags["origin"], json.loads(tags["facts"]))


def _path(asset: str, partition: str) -> str:
    return f"{asset}/{partition}.parquet"
