"""The options of adding feeds."""

from typing import Annotated

from pydantic import Field

from nextpoll.names import DEFAULT_NAME
from nextpoll.options import LAUNCHPAD_ONLY, FetchOptions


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
