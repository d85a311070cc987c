"""What the adapters of the platforms' JSON APIs have in common."""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar, TypeVar
from urllib.parse import quote, urlencode, urlsplit

from nextpoll.collection.accounts import Profile
from nextpoll.errors import NextpollError
from nextpoll.notes import Notes
from nextpoll.posts import FeedState, Post
from nextpoll.quotas import Allowance, Limit
from nextpoll.settings import PlatformSettings
from nextpoll.statuses import asks_for_pause, may_pass
from nextpoll.times import MINUTE
from scrapers.fetching.credentials import redact
from scrapers.fetching.headers import http_date, retry_after
from scrapers.platforms.adapter import (
    Adapter,
    Call,
    CallError,
    CredentialError,
    Kind,
    Page,
    Response,
    TemporaryError,
    ThrottledError,
)
from scrapers.platforms.json_node import JsonNode

Item = TypeVar("Item")

_MAX_CLOCK_SKEW_SECONDS = 5 * MINUTE
_MAX_REASON_LENGTH = 200


class ApiAdapter(Adapter):
    has_profiles = True

    label: ClassVar[str]
    default_base_url: ClassVar[str]
    # Follows the base URL, which users may give with or without it.
    api_path: ClassVar[str] = ""
    default_limits: ClassVar[Sequence[Limit]]
    # Addresses of profiles, with the groups "name" and, where servers differ, "host".
    handle_patterns: ClassVar[Sequence[str]]
    search_page_size: ClassVar[int]
    default_search_depth: ClassVar[int]

    def __init__(
        self, base_url: str | None, settings: PlatformSettings, environment: Mapping[str, str]
    ) -> None:
        given = base_url or settings.base_url or self.default_base_url
        self.base_url = _checked_base_url(given).removesuffix(self.api_path)
        self.host = urlsplit(self.base_url).netloc.lower()
        self.settings = settings
        self._secrets = {name: environment.get(name, "").strip() for name in self.variables()}
        self._limits = {limit.bucket: limit for limit in self.default_limits}
        for bucket, requests in settings.limits.items():
            if bucket not in self._limits:
                raise NextpollError(
                    f"nextpoll.toml: {self.label} has no limit named {bucket!r}. "
                    f"Use one of {', '.join(self._limits)}."
                )
            self._limits[bucket] = replace(self._limits[bucket], requests=requests, firm=True)

    def variables(self) -> Sequence[str]:
        """Return the environment variables that hold its secrets."""
        return ()

    def variable(self, call: Call) -> str:
        """Return the variable whose secret signs the call, or an empty text if there is none."""
        return next(iter(self.variables()), "")

    def buckets(self, call: Call) -> Sequence[str]:
        """Return the names of the limits that the call counts against: by default, all."""
        return list(self._limits)

    def search(self, keyword: str, depth: int | None) -> Call | None:
        """Return the first call for a keyword, or None if the platform cannot search for it."""
        return Call(Kind.SEARCH, keyword, wanted=depth or self.default_search_depth)

    def quota_scope(self, call: Call) -> str:
        secret = self._secrets.get(self.variable(call))
        credential = hashlib.sha256(secret.encode()).hexdigest()[:8] if secret else "anonymous"
        return f"{self.host} {credential}"

    def limits(self, call: Call) -> Sequence[Limit]:
        return [self._limits[bucket] for bucket in self.buckets(call)]

    def secret(self, variable: str) -> str:
        """Return a variable's secret, or an empty text if it is not set."""
        secret = self._secrets[variable]
        if not (secret.isascii() and secret.isprintable()):
            raise CredentialError(f"{variable} holds characters that no token has. Set it again.")
        return secret

    def required_secret(self, call: Call, what: str) -> str:
        variable = self.variable(call)
        if secret := self.secret(variable):
            return secret
        raise CredentialError(f"{self.label} needs {what}. Set {variable}.")

    def url(self, *path: str, query: Mapping[str, str | int | list[str] | None]) -> str:
        given = urlencode({k: value for k, value in query.items() if value is not None}, doseq=True)
        segments = "/".join(quote(segment, safe="") for segment in path)
        return f"{self.base_url}{self.api_path}/{segments}{'?' if given else ''}{given}"

    def rejected(self, call: Call, response: Response, reason: JsonNode) -> CredentialError:
        return CredentialError(
            f"{self.said(response, reason)} Set {self.variable(call)} to a valid credential."
        )

    def failure(self, call: Call, response: Response, reason: JsonNode) -> CallError:
        """Return the error for a response that the platform gives no meaning of its own."""
        message = self.said(response, reason)
        told = retry_after(response.headers, response.received_at)
        if asks_for_pause(response.status, told is not None):
            resets = [allowance.reset_at for allowance in self.allowances(call, response)]
            if told is not None:
                resets.append(told)
            return ThrottledError(message, max(resets, default=response.received_at + MINUTE))
        if response.status == 200:
            return TemporaryError(f"{self.host} answered with something other than its API's JSON.")
        if may_pass(response.status):
            return TemporaryError(message)
        return CallError(message)

    def said(self, response: Response, reason: JsonNode) -> str:
        words = redact(" ".join((reason.text or "").split()))
        shown = "".join(filter(str.isprintable, words[:_MAX_REASON_LENGTH])).rstrip(".")
        return f"{self.host} answered {response.status}{f': {shown}' if shown else ''}."


def page_limit(call: Call, most: int, least: int = 1) -> int:
    return max(least, min(most, call.wanted or most))


def following(call: Call, cursor: str | None) -> Call | None:
    return replace(call, cursor=cursor) if cursor else None


def each(nodes: Iterable[JsonNode], read: Callable[[JsonNode], Item | None]) -> list[Item]:
    """Return the items that can be read, so that an odd one does not cost the page."""
    return [item for item in map(read, nodes) if item is not None]


def left_out(call: Call, items: JsonNode, posts: Sequence[Post], *others: str | None) -> str | None:
    """Return the notes on a page of a timeline. An older page speaks only if it has news."""
    notes = Notes()
    remark = "A post that is not public, or cannot be read, was left out"
    notes.add(remark, count=len(list(items)) - len(posts))
    said = "\n".join([*filter(None, others), *notes.sentences()])
    return said if said or not call.cursor else None


def post_counts(profiles: Iterable[Profile]) -> dict[str, int]:
    return {each.source: each.post_count for each in profiles if each.post_count is not None}


def interactions_of(posts: Iterable[Post], *kinds: Kind) -> list[Call]:
    """Return calls for the kinds of interaction that the posts' counts say there are."""
    return [
        Call(kind, post.post_id, post_id=post.post_id)
        for post in posts
        for kind in kinds
        if post.reactions.get(kind)
    ]


def profile_page(profile: Profile, state: FeedState = FeedState.ACTIVE, billed: int = 0) -> Page:
    return Page(
        profiles=[profile],
        state=state,
        source=profile.source,
        title=profile.display_name or profile.handle,
        billed_microdollars=billed,
    )


def header_allowances(
    response: Response, buckets: Sequence[str], remaining_header: str, reset_at: float | None
) -> list[Allowance]:
    """Read what is left from a header. ``reset_at`` is by the server's clock, which may lag."""
    remaining = JsonNode(response.headers.get(remaining_header)).count
    if remaining is None or reset_at is None:
        return []
    skew = response.received_at - (
        http_date(response.headers.get("date", "")) or response.received_at
    )
    reset_at += min(max(skew, 0), _MAX_CLOCK_SKEW_SECONDS)
    return [Allowance(bucket, remaining, reset_at) for bucket in buckets]


def epoch_header(response: Response, name: str) -> float | None:
    """Return the end of the second that the header names, as servers round it down."""
    second = JsonNode(response.headers.get(name, "").partition(".")[0]).count
    return None if second is None else second + 1


def _checked_base_url(given: str) -> str:
    url = given.strip().rstrip("/")
    if "://" not in url:
        url = f"https://{url}"
    if not re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/[^\s?#]*)?", url, re.I):
        raise NextpollError(
            "The base URL must look like https://HOST or https://HOST/PATH, "
            "without a query or a password. Correct it."
        )
    return url
