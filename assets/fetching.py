"""Runs an asset's spider."""

import warnings
from typing import Any

import dagster as dg

from scrapers.fetching import process
from scrapers.fetching.settings import FetchArguments
from warehouse.workspace import Workspace


def run_spider(
    context: dg.AssetExecutionContext | dg.OpExecutionContext,
    workspace: Workspace,
    spider: str,
    arguments: FetchArguments,
) -> dict[str, Any]:
    """Run ``package.module:Class`` in a child process, with its progress in the run's log.

    Pipes then wants the step to end with a ``MaterializeResult`` or an ``Output``.
    """
    # Dagster warns of its own use of a preview feature, on the user's terminal.
    warnings.filterwarnings("ignore", ".*PipesMessageReader.*", dg.PreviewWarning)
    injector, reader = dg.PipesEnvContextInjector(), dg.PipesTempFileMessageReader()
    with dg.open_pipes_session(context, injector, reader) as session:
        return process.run_spider(workspace, spider, arguments, session.get_bootstrap_env_vars())
