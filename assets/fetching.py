"""Runs an asset's spider."""

import tempfile
import threading
import warnings
from types import SimpleNamespace
from typing import Any, cast

import dagster as dg

from scrapers.fetching import process
from scrapers.fetching.settings import FetchArguments
from warehouse.workspace import Workspace

_READ_AGAIN_SECONDS = 0.25


class _CalmReader(dg.PipesFileMessageReader):
    """Dagster looks for messages 100 times a second, which costs a resting poller 1% of a core."""

    def _reader_thread(self, handler: Any, is_resource_complete: threading.Event) -> None:
        def had_ended() -> bool:
            # As it was before the wait, so that what was written meanwhile is still read.
            was_complete = is_resource_complete.is_set()
            is_resource_complete.wait(_READ_AGAIN_SECONDS)
            return was_complete

        super()._reader_thread(handler, cast(threading.Event, SimpleNamespace(is_set=had_ended)))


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
    with (
        tempfile.TemporaryDirectory() as folder,
        dg.open_pipes_session(
            context, dg.PipesEnvContextInjector(), _CalmReader(f"{folder}/messages")
        ) as session,
    ):
        return process.run_spider(workspace, spider, arguments, session.get_bootstrap_env_vars())
