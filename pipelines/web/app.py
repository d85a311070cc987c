"""Assembles the web app from the modules in ``pipelines.web.routes``, and serves it."""

import importlib
import pkgutil
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import uvicorn
from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from nextpoll.options import FetchOptions
from pipelines.web import routes
from pipelines.web.access import AccessGuard
from pipelines.web.errors import explain_errors
from pipelines.web.reports import Reports
from warehouse.workspace import Workspace

MAX_BODY_BYTES = 32 * 2**20


def create_app(
    workspace: Workspace,
    token: str | None = None,
    modules: Sequence[ModuleType] | None = None,
    read_token: str | None = None,
) -> FastAPI:
    features = _discovered() if modules is None else modules

    def declared(name: str) -> list[Any]:
        return [getattr(module, name) for module in features if hasattr(module, name)]

    # FastAPI's own documentation pages load their scripts from a CDN.
    app = FastAPI(openapi_url=None)
    app.state.workspace = workspace
    app.state.sections = sorted(declared("section"), key=lambda section: section.rank)
    # How feeds are fetched that are added in a browser, besides what the settings say.
    app.state.fetching = FetchOptions()
    # Public routes go first: a request that the guard lets in for one must not reach another.
    for router in (*declared("public_router"), *declared("router")):
        app.include_router(router)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    app.mount("/reports", Reports(workspace.reports))
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)
    explain_errors(app)
    public = [route for router in declared("public_router") for route in router.routes]
    app.add_middleware(AccessGuard, token=token, read_token=read_token, public=public)
    return app


def server(app: FastAPI) -> uvicorn.Server:
    # No access log: a WebSub callback's path is a secret.
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=5,
    )
    return uvicorn.Server(config)


def _discovered() -> list[ModuleType]:
    found = pkgutil.iter_modules(routes.__path__)
    return [importlib.import_module(f"{routes.__name__}.{module.name}") for module in found]
