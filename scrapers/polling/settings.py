"""What the poller is told."""

from scrapers.fetching.settings import FetchArguments


class PollArguments(FetchArguments):
    """Asks for one round of what is due at the start.

    With ``seconds``, feeds that fall due in that time are taken too, and with ``wait`` the poller
    stays even while none is due.
    """

    dataset: str
    seconds: float | None = None
    wait: bool = False
