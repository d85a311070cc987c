"""Imports posts from files."""

import time
from dataclasses import asdict
from functools import partial
from pathlib import Path

import dagster as dg

from assets.partitions import DATASETS
from assets.progress import say, warn
from assets.resources import WorkspaceParam
from nextpoll.errors import NextpollError
from warehouse.datasets import SAMPLE_PLATFORM, dataset_revision
from warehouse.imports.options import ImportOptions, SourceOptions
from warehouse.imports.sample import SAMPLE_OPTIONS, sample_path
from warehouse.imports.store import UNKNOWN_PLATFORM, import_files, wants_sample
from warehouse.study.carried import take_up_draws
from warehouse.study.shelf import Shelf


class ImportConfig(dg.Config, SourceOptions):
    """The settings of an import."""


@dg.asset(partitions_def=DATASETS, group_name="posts", kinds={"polars", "sql"})
def imported_posts(
    context: dg.AssetExecutionContext, config: ImportConfig, workspace: WorkspaceParam
) -> dg.MaterializeResult[None]:
    """Post histories from CSV, xlsx, JSON, Parquet and platform exports, stored once each.

    Name the files in the launchpad. Without any, a new workspace gets a real sample.
    """
    dataset = context.partition_key
    files: dict[Path, ImportOptions] = {Path(file): config for file in config.files}
    if config.sample and files:
        raise NextpollError("The sample is never mixed with files. Import it under its own --name.")
    with workspace.database.read() as connection:
        sample = config.sample or (not files and wants_sample(connection, dataset))
    if not (sample or files):
        raise NextpollError(
            f"There is nothing to import into {dataset!r}. Name the files in the setting files, "
            "or add --sample."
        )
    if sample:
        say(context, "Using the built-in sample, CollegeMsg.")
        files = {sample_path(): SAMPLE_OPTIONS}
    counts = import_files(
        workspace.database,
        dataset,
        files,
        int(time.time()),
        partial(warn, context),
        partial(say, context),
        SAMPLE_PLATFORM if sample else UNKNOWN_PLATFORM,
    )
    take_up_draws(Shelf(workspace, dataset), files)
    with workspace.database.read() as connection:
        revision = dataset_revision(connection, dataset)
    return dg.MaterializeResult(
        data_version=dg.DataVersion(str(revision)),
        metadata={**asdict(counts), "files": [path.name for path in files]},
    )
