"""The options of one run of the poller."""

from typing import Annotated

from pydantic import Field

from nextpoll.options import LAUNCHPAD_ONLY, FetchOptions, Flag


class PollOptions(FetchOptions):
    everything: Annotated[bool, Flag("--all")] = Field(
        default=False, description="Poll every feed now, due or not."
    )
    minutes: Annotated[float | None, LAUNCHPAD_ONLY] = Field(
        default=None, gt=0, description="For this long, also take the feeds that fall due."
    )
    wait: Annotated[bool, LAUNCHPAD_ONLY] = Field(
        default=False, description="Stay for those minutes even while none is due."
    )
