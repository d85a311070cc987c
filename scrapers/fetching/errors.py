"""Why a request got no response."""

from enum import StrEnum

from nextpoll.holds import Hold
from nextpoll.times import iso
from scrapers.fetching.settings import MEGABYTE


class Failure(StrEnum):
    PRIVATE_ADDRESS = "private_address"
    INVALID_URL = "invalid_url"
    DNS = "dns"
    CONNECTION = "connection"
    CERTIFICATE = "certificate"
    TIMEOUT = "timeout"
    TOO_LARGE = "too_large"
    TOO_MANY_REDIRECTS = "too_many_redirects"
    BAD_RESPONSE = "bad_response"
    HELD = "held"
    SECRET = "secret"


_TRANSIENT = {Failure.DNS, Failure.CONNECTION, Failure.TIMEOUT, Failure.BAD_RESPONSE, Failure.HELD}


class FetchError(Exception):
    """A request got no response. With ``unsent``, it certainly never reached the server.

    The message is a clause for people, and holds no URL, since one may carry a credential.
    """

    def __init__(self, failure: Failure, message: str, unsent: bool = False) -> None:
        super().__init__(message)
        self.failure, self.unsent = failure, unsent

    @property
    def transient(self) -> bool:
        """Whether trying again soon may help."""
        return self.failure in _TRANSIENT

    @property
    def may_be_our_network(self) -> bool:
        """Whether an outage on our side, a captive portal or a wrong clock would look like this."""
        return self.transient or self.failure is Failure.CERTIFICATE


class HeldError(FetchError):
    """The server is to be left alone for longer than the caller would wait."""

    def __init__(self, hold: Hold) -> None:
        message = f"{hold.server} is left alone until {iso(hold.held_until)}: {hold.reason}"
        super().__init__(Failure.HELD, message, unsent=True)
        self.hold = hold


def too_large(max_bytes: int) -> FetchError:
    message = f"the response is larger than the limit of {max_bytes / MEGABYTE:g} MB"
    return FetchError(Failure.TOO_LARGE, message)


class RefusedSocketError(FetchError):
    """The server answered a request for a WebSocket with this ``status`` instead."""

    def __init__(self, host: str, status: int) -> None:
        super().__init__(Failure.BAD_RESPONSE, f"{host} answered {status} and opened no stream")
        self.status = status
