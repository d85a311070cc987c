"""Serves the workspace's reports, in the web app and beside Dagster's UI."""

from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.staticfiles import StaticFiles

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
