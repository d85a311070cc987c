"""The home page, which lists the sections."""

from fastapi import APIRouter, Request, Response

from pipelines.web.pages import render

router = APIRouter()


@router.get("/")
def home(request: Request) -> Response:
    return render(request, "home.html")
