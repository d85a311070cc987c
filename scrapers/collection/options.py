"""The options of finding keywords, searching for profiles and collecting histories."""

from typing import Annotated

from pydantic import Field

from nextpoll.options import LAUNCHPAD_ONLY, FetchOptions, Flag, Options
from scrapers.crawling.arguments import CrawlArguments
from warehouse.paths import InputFile


class DirectoryOptions(FetchOptions):
    """Which web directory to walk, and how far."""

    url: str | None = Field(
        default=None,
        description="Where the directory starts, such as https://curlie.org/en/. "
        "By default, where this dataset's last walk did.",
    )
    max_pages: int = Field(default=1_000_000, ge=1, description="Visit at most this many pages.")
    max_depth: int = Field(default=50, ge=0, description="Visit pages this many links down.")
    rescan: bool = Field(default=False, description="Replace the last walk instead of going on.")


class DirectoryArguments(CrawlArguments):
    """A walk's options, made whole. ``name`` is the dataset's, and the one seed is the start."""

    max_depth: int
    rescan: bool = False


class KeywordOptions(Options):
    """Where a dataset's search keywords come from."""

    file: Annotated[InputFile | None, LAUNCHPAD_ONLY] = Field(
        default=None, description="A file with one keyword a line, instead of the directory's."
    )
    seed: int = Field(default=0, description="Decides the order of the directory's keywords.")


class QueueOptions(FetchOptions):
    """How long a run of the queue may wait, and what it may spend."""

    wait: bool = Field(
        default=True,
        description="Wait for limits to reset. Otherwise stop there; the next run goes on.",
    )
    max_requests: int | None = Field(
        default=None, ge=0, description="Send no more than this in this run."
    )
    max_dollars: Annotated[float | None, Flag(metavar="AMOUNT")] = Field(
        default=None, ge=0, le=10**9, description="Spend no more than this in this run."
    )


class SearchScope(Options):
    """The server and the keywords that a search covers."""

    base_url: Annotated[str | None, Flag(metavar="URL")] = Field(
        default=None, description="The server to search, where it is not the platform's usual one."
    )
    max_keywords: int | None = Field(
        default=None, ge=1, description="Take only the first so many keywords."
    )


class SearchOptions(QueueOptions, SearchScope):
    """How deep a search for profiles goes."""

    per_keyword: int | None = Field(
        default=None,
        ge=1,
        le=10_000,
        description="The most profiles to take for a keyword. The default suits the platform.",
    )
    rescan: bool = Field(default=False, description="Search for finished keywords again.")


class DrawOptions(SearchScope):
    """Which of the profiles found become feeds. The scope is by default that of the last search."""

    size: Annotated[int | None, Flag("--sample")] = Field(
        default=None, ge=0, description="Add so many profiles, drawn at random. By default, all."
    )
    seed: int = Field(default=0, description="The same seed draws the same sample.")


class HistoryOptions(QueueOptions):
    """How much of each feed's history to collect."""

    max_posts: int | None = Field(
        default=None, ge=1, description="The newest so many posts of each feed. By default, all."
    )
    interactions: bool = Field(
        default=False, description="Also collect comments, two levels deep, and reposts."
    )
    max_interactions: int = Field(
        default=1000, ge=1, description="The most comments, and the most reposts, of one post."
    )
    rescan: bool = Field(
        default=False,
        description="Read whole histories again, for backdated posts, edits and later comments.",
    )
    reparse: bool = Field(
        default=False, description="Fetch nothing, and parse the kept responses again."
    )
