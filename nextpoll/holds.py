"""Holds: times during which a server is left alone, and whom each of them binds."""

import hashlib
from dataclasses import dataclass
from enum import StrEnum

from nextpoll.times import MINUTE

# Machines that share a warehouse may differ by this much. A stored time that lies further
# ahead of the present was written under a wrong clock.
CLOCK_SLACK_SECONDS = 10 * MINUTE

WHOLE_SERVER = ""


@dataclass(frozen=True, slots=True)
class Hold:
    """A pause in the requests to a server. A ``firm`` one is the server's own wish.

    ``scope`` says what the hold is about: the whole server, one of its addresses, or what keeps
    one dataset's poller from it.
    """

    server: str
    held_until: int
    reason: str
    firm: bool = False
    scope: str = WHOLE_SERVER
    set_at: int = 0


def address_scope(url: str) -> str:
    """Name one address by a digest, since the address may carry a credential."""
    return f"address {hashlib.sha256(url.encode(errors='replace')).hexdigest()[:16]}"


def dataset_scope(dataset: str) -> str:
    """Name a poller's own hindrance, such as a missing credential. It binds nobody else."""
    return f"dataset {dataset}"


class Refusals(StrEnum):
    """How far a caller takes a 429, or a 503 with Retry-After."""

    # The whole server is held at once.
    SERVER = "server"
    # One refusal may be about one feed, and holds only that. A second in a row is about us.
    ADDRESS_FIRST = "address first"
    # A platform refuses one credential's quota, which the ledger keeps track of.
    QUOTA = "quota"


@dataclass(frozen=True, slots=True)
class Manners:
    """How a caller wants holds to be treated."""

    # A hold that ends within this time is waited out. A longer one makes the request fail.
    patience_seconds: float = 2 * MINUTE
    refusals: Refusals = Refusals.SERVER
    # Whether to leave a server alone that has stopped answering, though it did not ask for that.
    rests: bool = False

    def obeys(self, hold: Hold, url: str) -> bool:
        if not hold.firm:
            return self.rests and hold.scope == WHOLE_SERVER
        return self.refusals is Refusals.SERVER or hold.scope in (WHOLE_SERVER, address_scope(url))
