"""What a focused crawl is told. Nothing here imports Scrapy."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from nextpoll.errors import NextpollError
from nextpoll.focus.seeds import check_lists
from nextpoll.focus.settings import Classifier, FocusSettings, Method
from nextpoll.names import checked_name
from nextpoll.options import LAUNCHPAD_ONLY, FetchOptions, Flag
from nextpoll.webpages.urls import seed_url
from scrapers.crawling.arguments import CrawlArguments, CrawlLimits
from warehouse.paths import InputFile

DEFAULT_MAX_PAGES = 10_000

_FOR_ONE_ROUND = ("answers", "wait", "restart")


class FocusOptions(CrawlLimits):
    """What a round can be told. Without seeds, the rest stays as in the last round."""

    relevant: list[str] | None = Field(default=None, description="URLs of pages on the topic.")
    irrelevant: list[str] | None = Field(default=None, description="URLs of pages off the topic.")
    answers: InputFile | None = Field(
        default=None, description="A file of url,relevant that answers in place of the user."
    )
    method: Method | None = Field(
        default=None, description="The published one is the baseline from the literature."
    )
    classifier: Classifier | None = Field(
        default=None, description="The published method's classifier; by default maximum entropy."
    )
    band: Annotated[list[float] | None, Flag(metavar="LOW HIGH")] = Field(
        default=None,
        min_length=2,
        max_length=2,
        description="Ask about pages whose probability lies between these two. By default "
        "0.25 and 0.75; in the published method, 0.8 and 0.9.",
    )
    max_questions: int | None = Field(
        default=None, ge=0, description="By default 25, or one for every six pages if that is more."
    )
    max_relevant: int | None = Field(
        default=None, ge=1, description="Stop after this many relevant pages."
    )
    patience: int | None = Field(
        default=None,
        ge=1,
        description="Stop after this many irrelevant pages in a row (50), plus one for every four "
        "relevant pages found.",
    )
    tunnel: int | None = Field(
        default=None, ge=0, description="Follow links through this many irrelevant pages (3)."
    )
    model: Annotated[str | None, Flag(metavar="TOPIC")] = Field(
        default=None, description="Start from this topic's saved model."
    )
    feeds_to: Annotated[str | None, Flag(metavar="DATASET")] = Field(
        default=None, description="The dataset that the feeds of relevant pages are added to."
    )
    wait: Annotated[bool, LAUNCHPAD_ONLY] = Field(
        default=False, description="When only questions are left, wait for their answers."
    )
    restart: bool = Field(
        default=False,
        description="Replace the topic's pages and answers, once its seeds have given pages.",
    )


class EvaluationOptions(FetchOptions):
    answers: InputFile | None = Field(
        default=None,
        description="A file of url,relevant. By default the topic's own seeds and answers.",
    )


class FocusArguments(CrawlArguments, FocusSettings):
    """A round's options, made whole. ``seeds`` joins both lists; ``answers`` act as the user."""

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
    """Make a round's arguments of ``given`` alone if it has seeds, and else amend the last's."""
    if "relevant" in given or "irrelevant" in given:
        stored = {}
    elif not stored:
        raise NextpollError(
            f"There is no topic {name!r} yet. Give it relevant and irrelevant pages as seeds, "
            "with --relevant FILE and --irrelevant FILE."
        )
    values = {key: value for key, value in stored.items() if key not in _FOR_ONE_ROUND}
    values |= {**given, "name": name}
    seeds = [*values.get("relevant", ()), *values.get("irrelevant", ())]
    for kind in ("relevant", "irrelevant"):
        values[kind] = list(dict.fromkeys(map(seed_url, values.get(kind, ()))))
    for other in filter(None, map(values.get, ("model", "feeds_to"))):
        checked_name(other)
    check_lists(values["relevant"], values["irrelevant"], bool(values.get("model")))
    return FocusArguments(**{**values, "seeds": seeds})
