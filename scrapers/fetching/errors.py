"""Why a request got no response."""

from enum import StrEnum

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


_TRANSIENT = {Failure.DNS, Failure.CONNECTION, Failure.TIMEOUT, Failure.BAD_RESPONSE}


class FetchError(Exception):
    """The message is a clause for people, and holds no URL, since one may carry a credential."""

    def __init__(self, failure: Failure, message: str) -> None:
        super().__init__(message)
        self.failure = failure

    @property
    def transient(self) -> bool:
        """Whether trying again soon may help."""
        return self.failure in _TRANSIENT


def too_large(max_bytes: int) -> FetchError:
    message = f"the response is larger than the limit of {max_bytes / MEGABYTE:g} MB"
    return FetchError(Failure.TOO_LARGE, message)
