"""Dagster's web server with the workspace's reports beside it. ``pipelines.ui`` starts it.

A link from the UI to a report names no host, so it works wherever the UI itself is reached.
"""

import json
import logging
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import dagster as dg
import uvicorn
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster._core.workspace.load_target import WorkspaceFileTarget
from dagster._grpc import client
from dagster_webserver.cli import (
    DEFAULT_DB_STATEMENT_TIMEOUT,
    DEFAULT_POOL_MAX_OVERFLOW,
    DEFAULT_POOL_RECYCLE,
)
from dagster_webserver.webserver import DagsterWebserver
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Mount

from assets.metadata import REPORTS_ROUTE
from pipelines.instance import open_instance
from pipelines.web.reports import Reports
from warehouse.workspace import Workspace

_SCRIPT = Path(__file__).with_name("launchpad.js")
_LAUNCH_QUERIES = ("LaunchAssetLoaderQuery", "LaunchAssetLoaderJobQuery")


class _Webserver(DagsterWebserver[Any, Any]):
    """Adds the reports, and mends two habits of the launch dialogs."""

    def build_routes(self) -> list[BaseRoute]:
        reports = Reports(Workspace.from_environment().reports)
        # First, because Dagster answers every other address with its own page.
        return [Mount(REPORTS_ROUTE, reports), *super().build_routes()]  # type: ignore[no-untyped-call]

    def index_html_endpoint(self, request: Any) -> Response:
        page = super().index_html_endpoint(request)
        nonce = page.headers["Content-Security-Policy"].partition("'nonce-")[2].partition("'")[0]
        script = f'<script nonce="{nonce}">{_SCRIPT.read_text()}</script>'
        html = page.body.decode().replace("<head>", f"<head>{script}", 1)
        del page.headers["Content-Length"]
        return Response(html, headers=page.headers)

    def graphql_execution_thread(
        self, request: Any, query: str, variables: Any, operation_name: str | None
    ) -> JSONResponse:
        response = super().graphql_execution_thread(request, query, variables, operation_name)
        if operation_name not in _LAUNCH_QUERIES:
            return response
        answer = json.loads(bytes(response.body))
        with self.request_context(request) as context:
            _drop_optional_deps((answer["data"] or {}).get("assetNodes", []), context.asset_graph)
        return JSONResponse(answer, response.status_code)


def _drop_optional_deps(launched: list[dict[str, Any]], graph: Any) -> None:
    """Keep the launch dialog from warning of upstream assets that are not needed.

    Dagster knows no optional edge. An asset lists its own in the metadata ``optional_deps``, where
    True means all. They stay in the lineage, and still order the steps of a run or a backfill.
    """
    paths = [node["assetKey"]["path"] for node in launched]
    for node, path in zip(launched, paths, strict=True):
        if optional := graph.get(dg.AssetKey(path)).metadata.get("optional_deps"):
            node["dependencyKeys"] = [
                key
                for key in node["dependencyKeys"]
                if key["path"] in paths
                or not (optional.value is True or key["path"][-1] in optional.value)
            ]


def serve(host: str, port: int, location: str) -> None:
    workspace = Workspace.from_environment()
    with open_instance(workspace) as instance:
        instance.optimize_for_webserver(
            DEFAULT_DB_STATEMENT_TIMEOUT, DEFAULT_POOL_RECYCLE, DEFAULT_POOL_MAX_OVERFLOW
        )
        target = WorkspaceFileTarget(paths=[location])
        with WorkspaceProcessContext(instance, target, code_server_log_level="WARNING") as context:
            app = _Webserver(context).create_asgi_app()
            uvicorn.run(app, host=host, port=port, log_level=logging.WARNING)


if __name__ == "__main__":
    client.CLIENT_HEARTBEAT_INTERVAL = 4  # One each second costs CPU time at rest.
    with suppress(KeyboardInterrupt):
        serve(sys.argv[1], int(sys.argv[2]), sys.argv[3])
