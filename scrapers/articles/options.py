"""The options of fetching articles."""

from typing import Annotated

from pydantic import Field

from nextpoll.options import FetchOptions, Flag
from scrapers.fetching.settings import FetchArguments


class ArticleOptions(FetchOptions):
    """Without any, a run fetches the pages that wait, and ends."""

    retry: bool = Field(default=False, description="Try again every page that gave no text.")
    earlier_days: Annotated[float | None, Flag(metavar="DAYS")] = Field(
        default=None,
        ge=0,
        le=100_000,
        description="Also fetch the posts of the last so many days that were stored before "
        "their feed wanted article text.",
    )


class ArticleArguments(FetchArguments):
    dataset: str
    # When no page is due, wait for more until stopped.
    wait: bool = False
