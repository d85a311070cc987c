"""What the monitor's pages share: their dataset, their frame, and the notice after a change."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any
from urllib.parse import quote, unquote, urlencode

from fastapi import Depends, HTTPException, Path, Request, Response
from fastapi.responses import RedirectResponse

from nextpoll.names import DEFAULT_NAME
from nextpoll.post_text import excerpt
from pipelines.web.addresses import dagster_url
from pipelines.web.pages import LARGEST_KEY, WorkspaceParam, render
from pipelines.web.wording import in_browser_words
from warehouse.datasets import dataset_names
from warehouse.workspace import Workspace

Key = Annotated[int, Path(ge=0, le=LARGEST_KEY)]

_NOTICE = "nextpoll_notice"


def dataset_path(dataset: str) -> str:
    return f"/datasets/{quote(dataset)}"


def with_query(path: str, asked: Mapping[str, object], **changes: object) -> str:
    """Return an address with those of the parameters that have a value."""
    given = {name: value for name, value in {**asked, **changes}.items() if value}
    return f"{path}?{urlencode(given)}" if given else path


@dataclass(frozen=True)
class DatasetVisit:
    """A request for a page of one dataset. The default one can be visited before it exists."""

    request: Request
    workspace: Workspace
    dataset: str
    datasets: list[str]
    now: int

    @property
    def path(self) -> str:
        return dataset_path(self.dataset)

    def show(self, template: str, status: int = 200, /, **values: Any) -> Response:
        is_refresh = "x-refresh" in self.request.headers
        notice = "" if is_refresh else unquote(self.request.cookies.get(_NOTICE, ""))
        frame = {
            "dataset": self.dataset,
            "datasets": self.datasets,
            "base": self.path,
            "now": self.now,
            "notice": notice,
            "can_change": self.request.state.can_change,
            "is_live": self.request.method == "GET" and status == 200,
            "dagster": dagster_url(self.workspace),
            "link": partial(with_query, self.request.url.path, values.get("asked", {})),
            "with_query": with_query,
            "error": None,
        }
        response = render(self.request, f"monitor/{template}.html", status, **frame | values)
        if notice:
            response.delete_cookie(_NOTICE)
        return response


def go_to(address: str, notice: str, has_failed: bool = False) -> Response:
    """Answer a form with the page to see next, which then shows the notice once."""
    response = RedirectResponse(address, 303)
    text = quote(("-" if has_failed else "+") + excerpt(in_browser_words(notice), 300))
    response.set_cookie(_NOTICE, text, max_age=60, httponly=True, samesite="strict")
    return response


def _visit(request: Request, workspace: WorkspaceParam, name: str) -> DatasetVisit:
    with workspace.database.read() as connection:
        names = dataset_names(connection)
    if name not in (*names, DEFAULT_NAME):
        raise HTTPException(404, f"There is no dataset {name[:80]!r}. Check the address.")
    return DatasetVisit(request, workspace, name, sorted({*names, name}), int(time.time()))


VisitParam = Annotated[DatasetVisit, Depends(_visit)]
