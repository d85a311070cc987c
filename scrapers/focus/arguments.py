"""What a focused crawl is told. Nothing here imports Scrapy."""

from collections.abc import Mapping
from typing import Any

from nextpoll.errors import NextpollError
from nextpoll.focus.seeds import check_lists
from nextpoll.focus.settings import FocusSettings
from nextpoll.names import checked_name
from nextpoll.webpages.urls import seed_url
from scrapers.crawling.arguments import CrawlArguments

DEFAULT_MAX_PAGES = 10_000

_FOR_ONE_ROUND = ("answers", "wait", "restart")


class FocusArguments(CrawlArguments, FocusSettings):
    """``seeds`` are the two lists together. ``answers`` stand in for the user."""

    max_pages: int | None = DEFAULT_MAX_PAGES
    relevant: list[str]
    irrelevant: list[str]
    model: str | None = None
    feeds_to: str | None = None
    answers: dict[str, bool] | None = None
    wait: bool = False
    restart: bool = False


def focus_arguments(
    name: str, given: Mapping[str, Any], stored: Mapping[str, Any]
) -> FocusArguments:
    """With seeds, ``given`` stands alone; without, it amends the arguments of the last round."""
    if "relevant" in given or "irrelevant" in given:
        stored = {}
    elif not stored:
        raise NextpollError(
            f"There is no topic {name!r} yet. Give it relevant and irrelevant pages as seeds, "
            "with --relevant FILE and --irrelevant FILE."
        )
    values = {key: value for key, value in stored.items() if key not in _FOR_ONE_ROUND}
    values |= {**given, "name": name}
    for kind in ("relevant", "irrelevant"):
        values[kind] = list(dict.fromkeys(map(seed_url, values.get(kind, ()))))
    for other in filter(None, map(values.get, ("model", "feeds_to"))):
        checked_name(other)
    check_lists(values["relevant"], values["irrelevant"], bool(values.get("model")))
    return FocusArguments(**{**values, "seeds": values["relevant"] + values["irrelevant"]})
