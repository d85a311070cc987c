"""A URL in the frontier, and what came of asking for it."""

from dataclasses import dataclass, field

from nextpoll.crawling.outcomes import (
    LIVE_OUTCOMES,
    PASSING_REASONS,
    Outcome,
    PageChange,
    Reason,
    UrlState,
)
from nextpoll.statuses import may_pass
from nextpoll.webpages.documents import Document, Link

NOT_MODIFIED = 304


@dataclass(slots=True, eq=False)
class FrontierEntry:
    """A row of ``crawl_urls``. Higher priorities are fetched first."""

    number: int
    url: str
    state: str = UrlState.HELD
    reason: str | None = Reason.NOT_REACHED
    detail: str | None = None
    depth: int = 0
    priority: float = 0.0
    parent_number: int | None = None
    redirects: int = 0
    # How the link to it was spelled, if not as ``url``. That is what robots.txt is asked about.
    address: str | None = None


@dataclass(frozen=True, slots=True)
class StoredPage:
    """What the warehouse holds from an earlier visit."""

    status: int
    outcome: str
    same_as_number: int | None
    content_hash: int | None
    etag: str | None
    last_modified: str | None
    fetched_at: int
    changed_at: int


@dataclass(slots=True, eq=False)
class Visit:
    """What came of one URL.

    There is a ``status`` if the server answered, and a ``reason`` if it did not or was not asked.
    With neither, the stored page was not due.

    ``document`` is there when HTML or XML arrived. ``links`` are its links or, when the stored
    page stands, that page's. A redirect is a visit of its own, and so is its target.
    """

    entry: FrontierEntry
    stored: StoredPage | None
    at: int = 0
    status: int | None = None
    outcome: str | None = None
    reason: Reason | None = None
    detail: str | None = None
    document: Document | None = None
    redirect_url: str | None = None
    redirect_address: str | None = None
    etag: str | None = None
    last_modified: str | None = None
    links: list[Link] = field(default_factory=list)
    same_as_number: int | None = None

    @property
    def url(self) -> str:
        return self.entry.url

    @property
    def targets(self) -> list[str]:
        return [self.redirect_url] if self.redirect_url else [link.url for link in self.links]

    @property
    def was_live(self) -> bool:
        return self.stored is not None and self.stored.outcome in LIVE_OUTCOMES

    @property
    def stored_page_stands(self) -> bool:
        """Tell whether nothing was learnt that would replace the stored page."""
        status = self.status
        return self.was_live and (status is None or status == NOT_MODIFIED or may_pass(status))

    @property
    def change(self) -> PageChange | None:
        """Compare it with the stored page, unless it was not due, or neither is nor was a page."""
        if self.status is None and self.reason is None:
            return None
        if self.stored_page_stands:
            return PageChange.UNCHANGED if self.status == NOT_MODIFIED else PageChange.UNAVAILABLE
        if self.outcome not in LIVE_OUTCOMES:
            return PageChange.GONE if self.was_live else None
        if not self.was_live:
            return PageChange.NEW
        assert self.stored and self.document
        same = self.stored.content_hash == self.document.content_hash
        return PageChange.UNCHANGED if same else PageChange.CHANGED

    @property
    def may_succeed_later(self) -> bool:
        return self.reason in PASSING_REASONS or may_pass(self.status or 0)

    @property
    def has_new_page(self) -> bool:
        """Tell whether its row in ``pages`` is to be written."""
        return self.status is not None and not self.stored_page_stands


def why_no_page(url: str, detail: str | None, outcome: str | None, status: int | None) -> str:
    """Put into words why a URL gave no page."""
    words: dict[str | None, str] = {
        Outcome.NOT_HTML: "it is not HTML or XML",
        Outcome.SOFT_404: "it is an error page",
        Outcome.REDIRECT: "it redirects too many times",
    }
    return f"{url}: {detail or words.get(outcome, f'it answers {status}')}"
