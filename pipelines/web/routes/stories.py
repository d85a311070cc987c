"""Search, growing stories, a story's pages, and its corrections."""

import re
from collections.abc import Callable
from typing import Annotated, Any
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Depends, Form, HTTPException, Query, Request, Response
from fastapi.responses import RedirectResponse

from nextpoll.errors import NextpollError
from nextpoll.names import DEFAULT_NAME
from nextpoll.post_text import with_characters
from nextpoll.stories import queries
from nextpoll.stories.forest import Story
from nextpoll.stories.passages import Piece, passage
from pipelines.web.pages import LARGEST_KEY, MenuEntry, PageNumber, WorkspaceParam, render
from pipelines.web.story_branches import branch_from
from warehouse.database import Connection
from warehouse.datasets import dataset_names
from warehouse.stories import corrections, groupings, reading
from warehouse.stories.addresses import NoSuchStoryError, StoryGoneError, find_story
from warehouse.stories.groupings import Grouping, command_for

router = APIRouter(prefix="/stories")
section = MenuEntry(
    "Stories", "/stories", "Search events, and see where each began and how it spread."
)

_RESULTS_PER_PAGE = 10
_POSTS_PER_PAGE = 25
_FEEDS_PER_PAGE = 100
_SUMMARY_SAMPLE = 500

PostKey = Annotated[int, Form(ge=0, le=LARGEST_KEY)]


def _asked(
    q: str = "", since: str = "", until: str = "", hashtag: str = "", feed: str = ""
) -> dict[str, str]:
    return {"q": q, "since": since, "until": until, "hashtag": hashtag, "feed": feed}


Asked = Annotated[dict[str, str], Depends(_asked)]


def _grouped(workspace: WorkspaceParam, dataset: str) -> str:
    with workspace.database.read() as connection:
        if dataset.isprintable() and groupings.find_grouping(connection, dataset):
            return dataset
    raise HTTPException(
        404, f"The dataset {dataset!r} has no stories. Run '{command_for(dataset)}'."
    )


Dataset = Annotated[str, Depends(_grouped)]


@router.get("")
def choose_dataset(request: Request, workspace: WorkspaceParam) -> Response:
    with workspace.database.read() as connection:
        datasets = groupings.grouped_datasets(connection)
        others = dataset_names(connection)
    if not datasets:
        name = DEFAULT_NAME if DEFAULT_NAME in others or not others else others[0]
        return render(request, "stories/none.html", dataset=name, command=command_for(name))
    first = DEFAULT_NAME if DEFAULT_NAME in datasets else datasets[0]
    return RedirectResponse(f"/stories/{quote(first)}?{request.url.query}".rstrip("?"), 303)


@router.get("/{dataset}")
def search_page(
    request: Request,
    workspace: WorkspaceParam,
    name: Dataset,
    asked: Asked,
    page: Annotated[int, Query(ge=1, le=100)] = 1,
) -> Response:
    from warehouse.stories.search import growing_stories, search

    is_search = any(value.strip() for value in asked.values())
    with workspace.database.read() as connection:
        grouping = groupings.require_grouping(connection, name)
        largest = [] if is_search else reading.largest_stories(connection, grouping, 10)
        values = {
            "grouping": grouping,
            "datasets": groupings.grouped_datasets(connection),
            "is_behind": groupings.has_ungrouped_posts(connection, grouping),
            "command": command_for(name),
            "asked": asked,
            "largest": list(
                zip(largest, reading.summaries(connection, grouping, largest), strict=True)
            ),
        }
    if not is_search:
        growing = growing_stories(workspace, name, 6)
        return render(request, "stories/overview.html", 200, growing=growing, **values)
    try:
        query = _query(asked)
        found = search(workspace, name, query, _RESULTS_PER_PAGE, (page - 1) * _RESULTS_PER_PAGE)
    except NextpollError as error:
        return render(request, "stories/results.html", 400, error=str(error), **values)
    values |= {"found": found, "page": page, "address": _address(asked), "marked": _marker(query)}
    return render(request, "stories/results.html", 200, **values)


@router.get("/{dataset}/{story_id}")
def story_page(
    request: Request,
    workspace: WorkspaceParam,
    name: Dataset,
    story_id: int,
    key: Annotated[int | None, Query(ge=0, le=LARGEST_KEY)] = None,
    post: int | None = None,
    skip: Annotated[int, Query(ge=0)] = 0,
    fragment: bool = False,
) -> Response:
    """Show a story's tree from one post down. A ``fragment`` is only that post's branches.

    A post is named by its ``key``, which lasts, or as in release 0.1.0 by its position, ``post``.
    """
    with workspace.database.read() as connection:
        grouping = groupings.require_grouping(connection, name)
        if key is not None and (place := reading.find_post(connection, grouping, key)):
            post, address = place
            if address != story_id:
                return RedirectResponse(f"{_path(name, address)}?{request.url.query}", 303)
        story = _story(request, connection, grouping, story_id)
        if isinstance(story, Response):
            return story
        outline = reading.outline_of(connection, grouping, story)
        if key is None and story_id <= grouping.id_base and not fragment:
            post = None  # Positions may have changed since that link was made.
        if (top := outline.root if post is None else post) not in outline.nodes:
            raise HTTPException(404, f"Story {story_id} has no post {top}. It may have moved.")
        values = {
            "path": _path(name, story_id),
            "story": story,
            "top": branch_from(connection, grouping, outline, top, skip),
        }
        if fragment:
            return render(request, "stories/branches.html", 200, **values)
        return render(
            request,
            "stories/story.html",
            200,
            dataset=name,
            summary=reading.summaries(connection, grouping, [story], _SUMMARY_SAMPLE)[0],
            titles=reading.chosen_titles(connection, grouping, [story]),
            origin=reading.read_posts(connection, grouping, [story.origin])[story.origin],
            arrivals=reading.arrivals(connection, grouping, [story])[story.story_id],
            strays=sum(node.at < story.started_at for node in outline.nodes.values()),
            timeline=outline.timeline(),
            observed=outline.observed_edges,
            **values,
        )


@router.get("/{dataset}/{story_id}/posts")
def posts_page(
    request: Request,
    workspace: WorkspaceParam,
    name: Dataset,
    story_id: int,
    asked: Asked,
    page: PageNumber = 1,
) -> Response:
    """List a story's posts in the order of time: those that match, or all."""
    from warehouse.stories.search import matches_in

    is_search = any(value.strip() for value in asked.values())
    query = _query(asked) if is_search else queries.Query(since=0)
    with workspace.database.read() as connection:
        grouping = groupings.require_grouping(connection, name)
        story = _story(request, connection, grouping, story_id, "/posts")
        if isinstance(story, Response):
            return story
        offset = (page - 1) * _POSTS_PER_PAGE
        count, positions = matches_in(workspace, name, query, story, _POSTS_PER_PAGE, offset)
        found = reading.read_posts(connection, grouping, positions)
        values = _listing(connection, grouping, story, page, count > offset + _POSTS_PER_PAGE)
    values |= {"asked": asked, "is_search": is_search, "address": _address(asked), "count": count}
    posts = [found[position] for position in positions if position in found]
    return render(request, "stories/posts.html", 200, posts=posts, marked=_marker(query), **values)


@router.get("/{dataset}/{story_id}/feeds")
def feeds_page(
    request: Request, workspace: WorkspaceParam, name: Dataset, story_id: int, page: PageNumber = 1
) -> Response:
    with workspace.database.read() as connection:
        grouping = groupings.require_grouping(connection, name)
        story = _story(request, connection, grouping, story_id, "/feeds")
        if isinstance(story, Response):
            return story
        arrivals = reading.arrivals(connection, grouping, [story])[story.story_id]
        start, end = (page - 1) * _FEEDS_PER_PAGE, page * _FEEDS_PER_PAGE
        values = _listing(connection, grouping, story, page, len(arrivals) > end)
    return render(
        request, "stories/feeds.html", 200, arrivals=arrivals[start:end], start=start, **values
    )


@router.post("/{dataset}/{story_id}/rename")
def rename(
    workspace: WorkspaceParam, name: Dataset, story_id: int, title: Annotated[str, Form()] = ""
) -> Response:
    return _show(name, corrections.rename(workspace.database, name, story_id, title))


@router.post("/{dataset}/{story_id}/merge")
def merge(
    workspace: WorkspaceParam, name: Dataset, story_id: int, other: Annotated[str, Form()] = ""
) -> Response:
    """Take in another story, which is named by its id or by a link to it."""
    link = rf"(?:\S*/stories/{re.escape(quote(name))}/)?([0-9]{{1,18}})(?:[/?#]\S*)?"
    if not (named := re.fullmatch(link, other.strip())):
        raise NextpollError(f"{other[:80]!r} is no story of {name}. Give its id or its link.")
    return _show(name, corrections.merge(workspace.database, name, story_id, [int(named[1])]))


@router.post("/{dataset}/{story_id}/split")
def split(workspace: WorkspaceParam, name: Dataset, story_id: int, key: PostKey) -> Response:
    return _show(name, corrections.split(workspace.database, name, story_id, key)[1])


@router.post("/{dataset}/{story_id}/origin")
def set_origin(workspace: WorkspaceParam, name: Dataset, story_id: int, key: PostKey) -> Response:
    return _show(name, corrections.set_origin(workspace.database, name, story_id, key))


@router.post("/{dataset}/{story_id}/reset")
def reset(workspace: WorkspaceParam, name: Dataset, story_id: int) -> Response:
    return _show(name, corrections.reset(workspace.database, name, story_id))


def _story(
    request: Request, connection: Connection, grouping: Grouping, address: int, part: str = ""
) -> Story | Response:
    """Find the story with that very address, or else the answer that says what became of it."""
    try:
        story = find_story(connection, grouping, address)
    except StoryGoneError as error:
        found = [story for story, _ in error.parts]
        parts = list(zip(error.parts, reading.summaries(connection, grouping, found), strict=True))
        values = {"dataset": grouping.dataset, "address": address, "remains": parts}
        return render(request, "stories/gone.html", 410, **values)
    except NoSuchStoryError as error:
        raise HTTPException(404, str(error)) from None
    if story.address == address:
        return story
    path = _path(grouping.dataset, story.address) + part
    query = request.url.remove_query_params("post" if address <= grouping.id_base else "").query
    return RedirectResponse(f"{path}?{query}".rstrip("?"), 303)


def _listing(
    connection: Connection, grouping: Grouping, story: Story, page: int, has_more: bool
) -> dict[str, Any]:
    return {
        "dataset": grouping.dataset,
        "story": story,
        "path": _path(grouping.dataset, story.address),
        "headline": reading.headlines(connection, grouping, [story])[0],
        "page": page,
        "has_more": has_more,
    }


def _query(asked: dict[str, str]) -> queries.Query:
    return queries.parse_query(
        asked["q"],
        since=asked["since"],
        until=asked["until"],
        hashtag=asked["hashtag"],
        feed=asked["feed"],
    )


def _marker(query: queries.Query) -> Callable[[str], list[Piece]]:
    from warehouse.search.matching import matcher

    matches = matcher(query)
    return lambda text: passage(with_characters(text), matches)


def _address(asked: dict[str, str]) -> str:
    return f"?{urlencode({name: value for name, value in asked.items() if value})}"


def _path(dataset: str, address: int) -> str:
    return f"/stories/{quote(dataset)}/{address}"


def _show(dataset: str, address: int) -> Response:
    return RedirectResponse(_path(dataset, address), 303)
