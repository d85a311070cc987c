"""Search, growing stories, and a story's page. A tree is sent one branch at a time."""

from dataclasses import dataclass
from typing import Annotated
from urllib.parse import quote, urlencode

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import RedirectResponse

from nextpoll.errors import NextpollError
from nextpoll.names import DEFAULT_NAME
from nextpoll.stories.forest import Story
from nextpoll.stories.outline import Outline
from nextpoll.stories.queries import parse_query
from nextpoll.stories.summaries import tokens_of
from pipelines.web.pages import MenuEntry, WorkspaceParam, render
from warehouse.database import Connection
from warehouse.stories import reading
from warehouse.stories.groupings import Grouping, datasets_behind, find_grouping, grouped_datasets
from warehouse.stories.trees import StoredTrees

router = APIRouter(prefix="/stories")
section = MenuEntry(
    "Stories", "/stories", "Search events, and see where each began and how it spread."
)

_RESULTS_PER_PAGE = 10
_BRANCHES_PER_PAGE = 25
_SUMMARY_SAMPLE = 500


@dataclass(frozen=True)
class Branch:
    """A post, the number of posts below it, and the words and links it shares with its parent."""

    post: reading.ShownPost
    below: int
    shared: list[str]


@router.get("")
def choose_dataset(request: Request, workspace: WorkspaceParam) -> Response:
    with workspace.database.read() as connection:
        datasets = grouped_datasets(connection)
    if not datasets:
        return render(request, "stories/none.html")
    first = DEFAULT_NAME if DEFAULT_NAME in datasets else datasets[0]
    return RedirectResponse(f"/stories/{quote(first)}?{request.url.query}".rstrip("?"), 303)


@router.get("/{dataset}")
def search_page(
    request: Request,
    workspace: WorkspaceParam,
    dataset: str,
    q: str = "",
    since: str = "",
    until: str = "",
    hashtag: str = "",
    feed: str = "",
    page: Annotated[int, Query(ge=1, le=100)] = 1,
) -> Response:
    from warehouse.stories.search import growing_stories, search

    filters = {"since": since, "until": until, "hashtag": hashtag, "feed": feed}
    is_search = any(value.strip() for value in (q, *filters.values()))
    with workspace.database.read() as connection:
        grouping = _grouping(connection, dataset)
        largest = [] if is_search else reading.largest_stories(connection, grouping, 10)
        values = {
            "grouping": grouping,
            "datasets": grouped_datasets(connection),
            "is_behind": dataset in datasets_behind(connection),
            "q": q,
            "filters": filters,
            "largest": list(
                zip(largest, reading.summaries(connection, grouping, largest), strict=True)
            ),
        }
    if not is_search:
        growing = growing_stories(workspace, dataset, 6)
        return render(request, "stories/overview.html", 200, growing=growing, **values)
    try:
        offset = (page - 1) * _RESULTS_PER_PAGE
        found = search(workspace, dataset, parse_query(q, **filters), _RESULTS_PER_PAGE, offset)
    except NextpollError as error:
        return render(request, "stories/results.html", 400, error=str(error), **values)
    address = f"?{urlencode({'q': q, **filters})}"
    return render(
        request, "stories/results.html", 200, found=found, page=page, address=address, **values
    )


@router.get("/{dataset}/{story_id}")
def story_page(
    request: Request,
    workspace: WorkspaceParam,
    dataset: str,
    story_id: int,
    post: int | None = None,
    skip: Annotated[int, Query(ge=0)] = 0,
    fragment: bool = False,
) -> Response:
    """Show a story's tree from ``post`` down. A ``fragment`` is only that post's branches."""
    with workspace.database.read() as connection:
        grouping = _grouping(connection, dataset)
        story = _story(connection, grouping, story_id)
        path = f"/stories/{quote(dataset)}/{story.story_id}"
        if story.story_id != story_id:
            return RedirectResponse(f"{path}?{request.url.query}".rstrip("?"), 303)
        outline = Outline(StoredTrees(connection, grouping.key).members(story_id))
        top = outline.root if post is None else post
        if top not in outline.nodes:
            raise HTTPException(404, f"Story {story_id} has no post {top}. It may have moved.")
        children = outline.children(top)
        shown = children[skip : skip + _BRANCHES_PER_PAGE]
        first, *branches = _branches(connection, grouping, outline, [top, *shown])
        values = {
            "path": path,
            "top": first,
            "branches": branches,
            "next_skip": skip + len(shown),
            "remaining": max(0, len(children) - skip - len(shown)),
        }
        if fragment:
            return render(request, "stories/branches.html", 200, **values)
        return render(
            request,
            "stories/story.html",
            200,
            dataset=dataset,
            story=story,
            summary=reading.summaries(connection, grouping, [story], _SUMMARY_SAMPLE)[0],
            feeds=reading.busiest_feeds(connection, grouping, story),
            timeline=outline.timeline(),
            observed=outline.observed_edges,
            **values,
        )


def _grouping(connection: Connection, dataset: str) -> Grouping:
    grouping = find_grouping(connection, dataset) if dataset.isprintable() else None
    if grouping is None:
        raise HTTPException(404, f"The dataset {dataset!r} has no stories. Run 'nextpoll stories'.")
    return grouping


def _story(connection: Connection, grouping: Grouping, story_id: int) -> Story:
    if story := reading.find_story(connection, grouping, story_id):
        return story
    raise HTTPException(404, f"The dataset {grouping.dataset!r} has no story {story_id}.")


def _branches(
    connection: Connection, grouping: Grouping, outline: Outline, positions: list[int]
) -> list[Branch]:
    wanted = {*positions, outline.nodes[positions[0]].parent or 0}
    posts = reading.read_posts(connection, grouping, wanted)
    tokens = dict(zip(posts, tokens_of([post.text for post in posts.values()]), strict=True))
    return [
        Branch(
            posts[position],
            outline.below[position],
            [
                each
                for each in tokens[position]
                if each in tokens.get(posts[position].parent or 0, ())
            ],
        )
        for position in positions
    ]
