"""The words for what became of a URL, a page and a crawl. They are stored and exported."""

from enum import StrEnum


class CrawlKind(StrEnum):
    CRAWL = "crawl"
    SITE = "site"
    TOPIC = "topic"
    DIRECTORY = "directory"


class UrlState(StrEnum):
    QUEUED = "queued"
    FETCHED = "fetched"  # The server answered, with whatever status.
    HELD = "held"  # Not wanted so far. A better link to it can still queue it.
    SKIPPED = "skipped"  # Refused, or failed, for the rest of this pass.


class Reason(StrEnum):
    """Why a URL was not fetched."""

    OUT_OF_SCOPE = "out_of_scope"
    TOO_DEEP = "too_deep"
    NOFOLLOW = "nofollow"
    NOT_FOLLOWED = "not_followed"
    NOT_REACHED = "not_reached"
    NOT_HTML = "not_html"
    TRAP = "trap"
    ROBOTS = "robots"
    ROBOTS_UNREACHABLE = "robots_unreachable"
    PRIVATE_ADDRESS = "private_address"
    TOO_MANY_REDIRECTS = "too_many_redirects"
    TOO_LARGE = "too_large"
    TIMEOUT = "timeout"
    CERTIFICATE = "certificate"
    NETWORK = "network"
    HOST_FAILING = "host_failing"
    UNSTORABLE = "unstorable"
    IMPOSTOR = "impostor"  # A bot check or the like came in the page's place.


# A pass that resumes tries again the URLs that failed for these.
PASSING_REASONS = (
    Reason.ROBOTS_UNREACHABLE,
    Reason.PRIVATE_ADDRESS,
    Reason.TIMEOUT,
    Reason.NETWORK,
    Reason.HOST_FAILING,
    Reason.IMPOSTOR,
)


class Outcome(StrEnum):
    """What a fetched URL turned out to be."""

    OK = "ok"
    DUPLICATE = "duplicate"
    NOINDEX = "noindex"
    SOFT_404 = "soft_404"
    REDIRECT = "redirect"
    NOT_HTML = "not_html"
    ERROR = "error"


LIVE_OUTCOMES = (Outcome.OK, Outcome.DUPLICATE, Outcome.NOINDEX)


class PageChange(StrEnum):
    """How a page compares with the last time that it was seen."""

    NEW = "new"
    CHANGED = "changed"
    UNCHANGED = "unchanged"
    GONE = "gone"
    UNAVAILABLE = "unavailable"  # A failure that may pass; the stored page is kept.


SEEN_CHANGES = (PageChange.NEW, PageChange.CHANGED, PageChange.UNCHANGED)


class Ending(StrEnum):
    EXHAUSTED = "exhausted"
    MAX_PAGES = "max_pages"
    MAX_STEPS = "max_steps"
    STOPPED = "stopped"  # By the spider, for a reason of its own.
    FAILED = "failed"  # No page could be fetched.
