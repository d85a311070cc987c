"""What a module of routes builds its pages from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import jinja2
from fastapi import Depends, Query, Request
from fastapi.responses import HTMLResponse

from nextpoll.links import web_url
from nextpoll.plurals import counted
from nextpoll.post_text import with_characters
from nextpoll.times import duration, iso, relative
from pipelines.web.wording import in_browser_words
from warehouse.workspace import Workspace


@dataclass(frozen=True)
class MenuEntry:
    """An entry in the navigation, and a card on the home page. A low ``rank`` comes first."""

    title: str
    path: str
    summary: str
    rank: int = 1


def _workspace(request: Request) -> Workspace:
    workspace: Workspace = request.app.state.workspace
    return workspace


WorkspaceParam = Annotated[Workspace, Depends(_workspace)]
LARGEST_KEY = 2**62
PageNumber = Annotated[int, Query(ge=1, le=10**7)]


_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(
    iso=iso, readable=with_characters, duration=duration, web_url=web_url, thousands="{:,}".format
)
_templates.filters.update(counted=counted, relative=relative, in_browser_words=in_browser_words)


def render(request: Request, template: str, /, status: int = 200, **values: Any) -> HTMLResponse:
    html = _templates.get_template(template).render(
        values, sections=request.app.state.sections, current_path=request.url.path
    )
    return HTMLResponse(html, status)
