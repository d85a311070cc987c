"""The labelling pages: a topic's questions one at a time, and the verdicts so far."""

import time
from collections.abc import Iterator
from dataclasses import asdict
from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Depends, Form, HTTPException, Query, Request, Response
from fastapi.responses import RedirectResponse

from nextpoll.crawling.outcomes import CrawlKind
from nextpoll.errors import NextpollError
from nextpoll.focus.words import WORD, stem
from pipelines.web.pages import MenuEntry, WorkspaceParam, render
from warehouse.crawling.crawls import Crawl, list_crawls
from warehouse.database import Connection
from warehouse.focus import questions
from warehouse.focus.questions import Card
from warehouse.focus.topics import topic_named

router = APIRouter(prefix="/topics")
section = MenuEntry(
    "Topics", "/topics", "Answer a focused crawl's questions, and check its verdicts."
)

_ANSWERS = {"yes": True, "no": False, "skip": None}
_PREVIEW_CHARACTERS = 6000
_ROWS_PER_PAGE = 100
_LARGEST_NUMBER = 2**31 - 1


def _topic(name: str, workspace: WorkspaceParam) -> Crawl:
    with workspace.database.read() as connection:
        try:
            return topic_named(connection, name)
        except NextpollError as error:
            raise HTTPException(404, str(error)) from None


Topic = Annotated[Crawl, Depends(_topic)]
# The place in a list of verdicts that a correction leads back to, such as "true-100-17".
_PLACE = r"^((true|false)-\d{1,9}-\d{1,3})?$"
PageNumber = Annotated[int, Form(ge=0, le=_LARGEST_NUMBER)]


@router.get("")
def overview(request: Request, workspace: WorkspaceParam) -> Response:
    with workspace.database.read() as connection:
        topics = list_crawls(connection, CrawlKind.TOPIC)
        statuses = {topic.name: _status(connection, topic) for topic in topics}
    return render(request, "focus/overview.html", statuses=statuses)


@router.get("/{name}")
def question(
    request: Request,
    workspace: WorkspaceParam,
    topic: Topic,
    page: Annotated[int | None, Query(ge=0, le=_LARGEST_NUMBER)] = None,
    back: Annotated[str, Query(pattern=_PLACE)] = "",
) -> Response:
    """Show the most useful question, or any judged page, to correct its verdict."""
    with workspace.database.read() as connection:
        waiting = questions.waiting_questions(connection, topic.key)
        number = next(iter(waiting), None) if page is None else page
        card = None if number is None else questions.card_of(connection, topic.key, number)
        if page is not None and card is None:
            raise HTTPException(404, f"The topic {topic.name!r} has not judged a page {page}.")
        return render(
            request,
            "focus/question.html",
            name=topic.name,
            progress=_status(connection, topic),
            card=card,
            blocks=_preview(card) if card else [],
            decision=card and questions.decision_on(connection, topic.key, card.number),
            is_question=number in waiting,
            last=questions.last_answer(connection, topic.key),
            back=back,
            back_url=_next_address(topic, back),
        )


@router.get("/{name}/progress")
def progress(workspace: WorkspaceParam, topic: Topic) -> dict[str, Any]:
    with workspace.database.read() as connection:
        return _status(connection, topic)


@router.post("/{name}/answer")
def answer(
    workspace: WorkspaceParam,
    topic: Topic,
    page: PageNumber,
    answer: Annotated[Literal["yes", "no", "skip"], Form()],
    back: Annotated[str, Form(pattern=_PLACE)] = "",
) -> Response:
    with workspace.database.write() as connection:
        questions.store_answer(connection, topic.key, page, _ANSWERS[answer], int(time.time()))
    return RedirectResponse(_next_address(topic, back), 303)


@router.post("/{name}/undo")
def undo(
    workspace: WorkspaceParam,
    topic: Topic,
    page: PageNumber,
    revision: Annotated[int | None, Form(ge=0, le=_LARGEST_NUMBER)] = None,
    back: Annotated[str, Form(pattern=_PLACE)] = "",
) -> Response:
    """Take back a named answer, so that a form that is sent twice takes back only one."""
    with workspace.database.write() as connection:
        questions.take_back(connection, topic.key, page, revision)
    place = f"&back={back}" if back else ""
    return RedirectResponse(f"/topics/{quote(topic.name)}?page={page}{place}", 303)


@router.get("/{name}/pages")
def verdicts(
    request: Request,
    workspace: WorkspaceParam,
    topic: Topic,
    relevant: bool = True,
    start: Annotated[int, Query(ge=0, le=_LARGEST_NUMBER)] = 0,
) -> Response:
    with workspace.database.read() as connection:
        rows = questions.decided_pages(connection, topic.key, relevant, start, _ROWS_PER_PAGE + 1)
        last = questions.last_answer(connection, topic.key)
    return render(
        request,
        "focus/verdicts.html",
        name=topic.name,
        relevant=relevant,
        start=start,
        last=last,
        rows=rows[:_ROWS_PER_PAGE],
        next_start=start + _ROWS_PER_PAGE if rows[_ROWS_PER_PAGE:] else None,
    )


def _next_address(topic: Crawl, back: str) -> str:
    """Return the address of the next question, or of the place in a list that the user left."""
    if not back:
        return f"/topics/{quote(topic.name)}"
    relevant, start, row = back.split("-")
    return f"/topics/{quote(topic.name)}/pages?relevant={relevant}&start={start}#row-{row}"


def _status(connection: Connection, topic: Crawl) -> dict[str, Any]:
    counts = questions.progress_of(connection, topic.key)
    behind = topic.checkpoint.get("learnt") != questions.answers_revision(connection, topic.key)
    if topic.is_running(time.time()):
        state = "waiting for you" if topic.checkpoint.get("waiting") and not behind else "crawling"
    else:
        state = "paused" if behind or counts.waiting or not topic.ending else "finished"
    return {**asdict(counts), "state": state}


def _preview(card: Card) -> list[list[tuple[str, str | None]]]:
    """Cut the text into blocks of pieces, where each driving word comes with its side."""
    sides = {stem(word): "good" for word in card.towards}
    sides |= {stem(word): "bad" for word in card.against}

    def pieces(block: str) -> Iterator[tuple[str, str | None]]:
        done = 0
        for word in WORD.finditer(block):
            if side := sides.get(stem(word[0].lower())):
                yield block[done : word.start()], None
                yield word[0], side
                done = word.end()
        yield block[done:], None

    return [list(pieces(block)) for block in card.page.text[:_PREVIEW_CHARACTERS].splitlines()]
