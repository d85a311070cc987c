"""Dagster's web server with the workspace's reports beside it. ``pipelines.ui`` starts it.

A link from the UI to a report names no host, so it works wherever the UI itself is reached.
"""

import logging
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import uvicorn
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster._core.workspace.load_target import WorkspaceFileTarget
from dagster_webserver.app import create_app_from_workspace_process_context
from dagster_webserver.cli import (
    DEFAULT_DB_STATEMENT_TIMEOUT,
    DEFAULT_POOL_MAX_OVERFLOW,
    DEFAULT_POOL_RECYCLE,
)
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from assets.metadata import REPORTS_ROUTE
from pipelines.instance import open_instance
from warehouse.workspace import Workspace

_HEADERS = {
    # Reports quote fetched text, and whatever ran a script on the UI's origin could launch runs.
    "Content-Security-Policy": "sandbox allow-downloads allow-popups; default-src 'none'; "
    "style-src 'unsafe-inline'; img-src data:",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",  # The next run writes to the same address.
}


class Reports(StaticFiles):
    """Serves the files under one folder, and lets none of them run a script."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        super().__init__(directory=folder)

    async def get_response(self, path: str, scope: Any) -> Response:
        try:
            response = await super().get_response(path, scope)
        except HTTPException as error:
            remedy = "There is no such report. Launch its job again to write it."
            raise HTTPException(error.status_code, remedy) from None
        response.headers.update(_HEADERS)
        return response


def serve(host: str, port: int, location: str) -> None:
    workspace = Workspace.from_environment()
    with open_instance(workspace) as instance:
        instance.optimize_for_webserver(
            DEFAULT_DB_STATEMENT_TIMEOUT, DEFAULT_POOL_RECYCLE, DEFAULT_POOL_MAX_OVERFLOW
        )
        target = WorkspaceFileTarget(paths=[location])
        with WorkspaceProcessContext(instance, target, code_server_log_level="WARNING") as context:
            app = create_app_from_workspace_process_context(context)
            # First, because Dagster answers every other address with its own page.
            app.routes.insert(0, Mount(REPORTS_ROUTE, Reports(workspace.home / "reports")))
            uvicorn.run(app, host=host, port=port, log_level=logging.WARNING)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        serve(sys.argv[1], int(sys.argv[2]), sys.argv[3])
