"""A request and its reply, as the client sends and receives them."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field

from nextpoll.holds import Manners
from scrapers.fetching.secrets import Secret


@dataclass(slots=True)
class Outgoing:
    """A request with its limits. None stands for the limit under ``[fetching]``."""

    url: str
    headers: Mapping[str, str] = field(default_factory=dict)
    method: str = "GET"
    body: bytes = b""
    manners: Manners = field(default_factory=Manners)
    follows_redirects: bool = True
    # Whether a POST stays one through any redirect. Browsers turn it into a GET.
    keeps_method: bool = False
    timeout_seconds: float | None = None
    max_bytes: int | None = None
    # Forbids even the repeat on a kept-alive connection that turns out to be closed.
    only_once: bool = False
    # A function of the content type, which can leave the body unread.
    wants_body: Callable[[str], bool] | None = None
    # Awaited with each address that is about to be asked. What it raises ends the request.
    before_hop: Callable[[str], Awaitable[None]] | None = None
    secrets: Sequence[Secret] = ()


@dataclass(slots=True)
class Reply:
    """A response, decompressed. ``headers`` has lower-case names, and joins repeated ones."""

    url: str
    status: int
    headers: Mapping[str, str]
    raw_headers: Sequence[tuple[bytes, bytes]]
    body: bytes
    # Each address that redirected on the way here, with its status.
    redirects: Sequence[tuple[str, int]] = ()
