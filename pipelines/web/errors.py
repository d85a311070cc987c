"""Shows errors as a page for a person in a browser, and as JSON for a program."""

import logging
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.middleware.base import RequestResponseEndpoint

from nextpoll.errors import NextpollError
from pipelines.web.pages import render
from warehouse.errors import UnavailableError


def explain_errors(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    def refused(request: Request, error: HTTPException) -> Response:
        unknown = error.detail == HTTPStatus.NOT_FOUND.phrase
        message = "There is nothing at this address." if unknown else error.detail
        response = _explanation(request, error.status_code, message)
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(NextpollError)
    def mistaken(request: Request, error: NextpollError) -> Response:
        # A hub delivers again only what failed on our side.
        return _explanation(
            request, 503 if isinstance(error, UnavailableError) else 400, str(error)
        )

    @app.exception_handler(RequestValidationError)
    def malformed(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        if first["type"] == "json_invalid":
            return _explanation(request, 400, "The body is not valid JSON. Correct it.")
        return _explanation(request, 400, f"{first['loc'][-1]}: {first['msg']}.")

    # A handler for Exception would run outside the guard, and so answer without its headers.
    @app.middleware("http")
    async def crashed(request: Request, proceed: RequestResponseEndpoint) -> Response:
        try:
            return await proceed(request)
        except Exception:
            logging.getLogger("uvicorn.error").exception("A request failed")
            message = "This is a fault in nextpoll. The output of 'nextpoll serve' has the details."
            return _explanation(request, 500, message)


def _explanation(request: Request, status: int, message: str) -> Response:
    # The public cannot load the stylesheet, and need not see the navigation.
    if request.state.public or "text/html" not in request.headers.get("accept", ""):
        return JSONResponse({"error": message}, status)
    return render(request, "error.html", status, heading=HTTPStatus(status).phrase, message=message)
