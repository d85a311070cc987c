"""Options of the commands that replay policies."""

from enum import StrEnum
from typing import Annotated

import typer


class Overflow(StrEnum):
    NONE = "none"
    PAGES = "pages"
    LOSE = "lose"


Window = Annotated[
    int, typer.Option(metavar="N", min=1, max=1_000_000, help="The source's page size, in posts.")
]
Budget = Annotated[
    float | None, typer.Option(metavar="B", help="Polls per feed per day; 6 unless given.")
]
TotalBudget = Annotated[
    float | None, typer.Option(metavar="N", help="Requests per day for all feeds together.")
]
OverflowOption = Annotated[
    Overflow,
    typer.Option(help="What finding over a window of posts costs: nothing, pages or the posts."),
]
