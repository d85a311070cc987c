"""The WebSub callback, and new posts for other programs."""

import time
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse

from pipelines.web.pages import WorkspaceParam
from scrapers.polling import websub
from warehouse.polling.tail import POSTS_AT_A_TIME, lines_after

router = APIRouter()
public_router = APIRouter()

_CALLBACK = f"{websub.CALLBACK_PATH}/{{token}}"


@public_router.get(_CALLBACK)
def verify(token: str, request: Request, workspace: WorkspaceParam) -> Response:
    answer = websub.verify(workspace, token, request.query_params, int(time.time()))
    if answer is None:
        raise HTTPException(404, "No such subscription was requested.")
    return PlainTextResponse(answer, headers={"X-Content-Type-Options": "nosniff"})


@public_router.post(_CALLBACK)
async def deliver(token: str, request: Request, workspace: WorkspaceParam) -> Response:
    body, now = await request.body(), int(time.time())
    wanted = await run_in_threadpool(websub.deliver, workspace, token, body, request.headers, now)
    return Response(status_code=202 if wanted else 410)


@router.get("/datasets/{name}/posts.jsonl")
def posts(
    name: str,
    workspace: WorkspaceParam,
    cursor: Annotated[str, Query(pattern=r"^\d{1,19}(-\d{1,19})?$")] = "0",
    limit: Annotated[int, Query(ge=1, le=POSTS_AT_A_TIME)] = 1000,
    changes: bool = False,
) -> Response:
    with workspace.database.read() as connection:
        lines, _ = lines_after(connection, name, cursor, limit, changes)
    return Response(lines, media_type="application/jsonl")
