"""The one interface to every kind of source. It builds requests and parses responses: no I/O.

Collection, live polling, adding a handle and parsing stored responses again all walk alike::

    call = Call(Kind.TIMELINE, source)
    while call:
        page = adapter.parse(call, fetch(adapter.request(call)))
        call = page.next
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import ClassVar
from urllib.parse import urlencode

from nextpoll.collection.accounts import Comment, Profile, Repost
from nextpoll.errors import NextpollError
from nextpoll.posts import FeedState, Post
from nextpoll.quotas import Allowance, Limit
from nextpoll.scheduling.batches.batching import Batching
from scrapers.platforms.streams import Stream


class Kind(StrEnum):
    """What a call asks for, and so what its subject is."""

    SEARCH = "search"  # A keyword.
    LOOKUP = "lookup"  # A handle.
    PROFILE = "profile"  # A feed's source.
    TIMELINE = "timeline"  # A feed's source. Newest first.
    PROBE = "probe"  # The sources of several feeds, between spaces.
    COUNTS = "counts"  # The subjects of the rest are the adapter's own business.
    COMMENTS = "comments"
    REPLIES = "replies"
    REPOSTS = "reposts"
    QUOTES = "quotes"


@dataclass(frozen=True, slots=True)
class Call:
    """One request, as plain data that can be saved and resumed. It holds no secret."""

    kind: Kind
    subject: str
    cursor: str | None = None
    # No more items than this are wanted. A page may hold more.
    wanted: int | None = None
    # The post that the comments or reposts belong to.
    post_id: str | None = None
    # From the page of an earlier walk that reached its end: asks only for what changed since.
    etag: str | None = None
    last_modified: str | None = None
    since_id: str | None = None
    # For a probe: when the feed that has waited longest was last looked at.
    looked_at: int | None = None


@dataclass(frozen=True, slots=True)
class Request:
    """A GET. Only ``url`` and ``headers`` may be logged or stored."""

    url: str
    headers: Mapping[str, str] = field(default_factory=dict)
    secret_query: Mapping[str, str] = field(default_factory=dict, repr=False)
    secret_headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def signed_url(self) -> str:
        if not self.secret_query:
            return self.url
        return f"{self.url}{'&' if '?' in self.url else '?'}{urlencode(self.secret_query)}"


@dataclass(frozen=True, slots=True)
class Response:
    """An answer. ``url`` is where redirects ended, and ``headers`` has lower-case names."""

    url: str
    status: int
    headers: Mapping[str, str]
    body: bytes
    received_at: float
    # Where permanent redirects led, if the first was one.
    moved_to: str | None = None


@dataclass(frozen=True, kw_only=True)
class Page:
    """What one response said. Only ``next`` tells whether there is more: a page may be empty."""

    posts: Sequence[Post] = ()
    profiles: Sequence[Profile] = ()
    comments: Sequence[Comment] = ()
    reposts: Sequence[Repost] = ()
    # By post_id, where they do not come with the posts.
    reactions: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    # The ids of posts that the source says are deleted.
    withdrawn: Sequence[str] = ()
    # What a probe says, by source: how many posts each feed has, or else its new posts.
    post_counts: Mapping[str, int] = field(default_factory=dict)
    delivered: Mapping[str, Sequence[Post]] = field(default_factory=dict)

    next: Call | None = None
    # Calls that complete this page, such as its posts' counts. Polling may skip them.
    details: Sequence[Call] = ()
    # Calls for the comments and reposts of its posts.
    interactions: Sequence[Call] = ()

    # Changes to the feed itself.
    state: FeedState | None = None
    source: str | None = None
    title: str | None = None
    # What was skipped, repaired or assumed, a sentence a line. An empty text clears the last notes.
    notes: str | None = None
    # Where the source says that it goes on. That is believed once a feed has been read there.
    successor: str | None = None

    # For a later walk's first call. Take them from the first page of this one.
    etag: str | None = None
    last_modified: str | None = None
    since_id: str | None = None

    billed_microdollars: int = 0


class CallError(Exception):
    """The response holds no page. The message says why, and may be shown and stored."""

    # As of a page.
    successor: str | None = None


class TemporaryError(CallError):
    """Asking again later may work."""


class ThrottledError(TemporaryError):
    """Nothing may be sent before ``until``: in ``bucket``, or without one to the whole server."""

    def __init__(self, message: str, until: float, bucket: str | None = None) -> None:
        super().__init__(message)
        self.until = until
        self.bucket = bucket


class StaleCursorError(CallError):
    """The server no longer takes the cursor: start the walk again."""


class CredentialError(NextpollError):
    """A credential is missing, rejected or out of credit. The message names its variable."""


class Adapter(ABC):
    platform: ClassVar[str]
    # The most posts in a page of a timeline: the window of the polling policies.
    page_size: ClassVar[int]
    # Whether accounts have a profile to fetch, besides their timeline.
    has_profiles: ClassVar[bool] = False
    # Whether ``identify`` must be shown stored posts.
    needs_stored_posts: ClassVar[bool] = False
    # Whether a post with an old date shows that the newer ones have all been passed.
    is_ordered_by_date: ClassVar[bool] = True
    # Whether a post that vanishes from the middle of the newest page has been withdrawn.
    shows_withdrawals: ClassVar[bool] = True
    # Whether a timeline lists all posts in order of time, so that one it leaves out is deleted.
    lists_every_post: ClassVar[bool] = False
    # What a call of the kind PROBE can do, if there is one.
    batching: ClassVar[Batching | None] = None
    # Whether a probe's counts include reposts, and how far back a probe that delivers can see.
    counts_reposts: ClassVar[bool] = True
    probe_reach_seconds: ClassVar[float] = math.inf

    @abstractmethod
    def request(self, call: Call) -> Request:
        """Build the request for a call, or raise ``CredentialError``."""

    @abstractmethod
    def parse(self, call: Call, response: Response) -> Page:
        """Read a response of any status, or raise ``CallError`` or ``CredentialError``.

        A deleted, suspended or protected account is no error but a page with a ``state``.
        """

    def identify(self, posts: Sequence[Post], stored: Sequence[Post]) -> Sequence[Post]:
        """Return the posts under their final ids. A stored one takes the id that it has there."""
        return posts

    def caught_up(self, call: Call, found: int, new: int) -> bool:
        """Tell whether a walk may stop after a page of ``found`` posts, ``new`` of them new."""
        return new < found

    def stream(self) -> Stream | None:
        """Return the stream that tells of this platform's posts, if the user has named one."""
        return None

    def quota_scope(self, call: Call) -> str | None:
        """Name the server and credential whose quota the call spends, if there is a quota."""
        return None

    def limits(self, call: Call) -> Sequence[Limit]:
        """Return every limit that the call counts against."""
        return ()

    def allowances(self, call: Call, response: Response) -> Sequence[Allowance]:
        """Return what the response's headers say is left."""
        return ()

    def most_microdollars(self, call: Call) -> int:
        """Return the most that the call can be billed."""
        return 0
