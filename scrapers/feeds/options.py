"""The options of adding feeds."""

from typing import Annotated

from pydantic import Field

from nextpoll.names import DEFAULT_NAME
from nextpoll.options import LAUNCHPAD_ONLY, FetchOptions, Flag


class AddOptions(FetchOptions):
    """The sources to add, and the dataset that is to watch them."""

    dataset: Annotated[str, LAUNCHPAD_ONLY] = Field(
        default=DEFAULT_NAME, description="The dataset's name. It is created if it is new."
    )
    sources: list[str] = Field(
        default=[],
        description="Addresses of feeds or sites, handles, and paths of OPML files or lists.",
    )
    check: bool = Field(
        default=True, description="Fetch each address, to see that it is a feed or to find one."
    )
    tags: Annotated[list[str], Flag("--tag", "T")] = Field(
        default=[], description="Tags for all these sources, besides the folders of an OPML file."
    )
    title: str | None = Field(
        default=None, description="Your own title for the one source, in place of its publisher's."
    )
    full_text: bool = Field(
        default=False, description="Fetch the page of each new post, and keep its main text."
    )
    selector: Annotated[str | None, Flag(metavar="CSS")] = Field(
        default=None,
        description="Watch the page itself, and take as posts the new links that this selects.",
    )
    basic: Annotated[str | None, Flag(metavar="VARIABLE")] = Field(
        default=None, description="The name of an environment variable that holds USER:PASSWORD."
    )
    bearer: Annotated[str | None, Flag(metavar="VARIABLE")] = Field(
        default=None, description="The name of an environment variable that holds a bearer token."
    )
    header: Annotated[list[str], Flag(metavar="NAME:VARIABLE")] = Field(
        default=[], description="A header, and the environment variable that holds its value."
    )
