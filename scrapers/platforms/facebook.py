"""Facebook Pages, through the Graph API."""

import hashlib
import hmac
from collections.abc import Mapping, Sequence
from itertools import chain
from urllib.parse import parse_qsl, urlencode

from nextpoll.collection.accounts import Comment, Profile, Repost
from nextpoll.posts import FeedState, Post
from nextpoll.quotas import Allowance, Limit
from nextpoll.times import HOUR, MINUTE
from scrapers.platforms.adapter import (
    Call,
    CredentialError,
    Kind,
    Page,
    Request,
    Response,
    StaleCursorError,
    TemporaryError,
    ThrottledError,
)
from scrapers.platforms.api import (
    ApiAdapter,
    each,
    following,
    interactions_of,
    left_out,
    page_limit,
    profile_page,
)
from scrapers.platforms.json_node import JsonNode, counts

_LEAST_CALLS_PER_HOUR = 200
_PAGE_FIELDS = "id,name,username,about,link,followers_count"
_POST_FIELDS = (
    "id,created_time,message,story,permalink_url,parent_id,shares,privacy,is_published,"
    "reactions.limit(0).summary(true),comments.limit(0).summary(true)"
)
# The edge that is read, and its parameters.
_EDGES: Mapping[Kind, tuple[str, Mapping[str, str]]] = {
    Kind.TIMELINE: ("posts", {"fields": _POST_FIELDS}),
    Kind.COMMENTS: (
        "comments",
        {"fields": "id,created_time,message,from,parent", "filter": "stream"},
    ),
    Kind.REPOSTS: ("sharedposts", {"fields": "id,created_time,from"}),
}
# All that is taken from the link to the next page, which also holds the token.
_PAGING_PARAMETERS = ("after", "until", "offset", "__paging_token")
_TOO_MUCH_DATA = "reduce the amount of data"
_THROTTLED = (4, 17, 32, 613, 80001)
_BAD_TOKEN = (102, 104, 190)
_NO_PERMISSION = (10, *range(200, 300))
_BAD_PARAMETER, _NO_SUCH_OBJECT, _NO_SUCH_NAME = 100, 33, 803


class FacebookAdapter(ApiAdapter):
    platform = "facebook"
    shows_withdrawals = False  # It lists a ranked selection.
    label = "Facebook"
    default_base_url = "https://graph.facebook.com"
    api_path = "/v27.0"
    page_size = 100
    search_page_size = 100
    default_search_depth = 100
    default_limits = (Limit("requests", _LEAST_CALLS_PER_HOUR, HOUR),)
    handle_patterns = (
        r"(https?://)?(www\.|m\.)?facebook\.com/profile\.php\?id=(?P<name>\d+).*",
        r"(https?://)?(www\.|m\.)?facebook\.com/(?P<name>[\w.-]+)/?(\?.*)?",
    )

    def variables(self) -> Sequence[str]:
        return ("NEXTPOLL_FACEBOOK_ACCESS_TOKEN", "NEXTPOLL_FACEBOOK_APP_SECRET")

    def caught_up(self, call: Call, found: int, new: int) -> bool:
        # Posts are ranked, so a known one may come before a new one.
        return found > 0 and new == 0

    def allowances(self, call: Call, response: Response) -> Sequence[Allowance]:
        """Read the share that is used of a limit, which is at least 200 calls an hour."""
        usages = _usages(response)
        if not usages:
            return []
        shares = ("call_count", "total_time", "total_cputime")
        percent = max(usage[share].count or 0 for usage in usages for share in shares)
        remaining = max(0, 100 - percent) * _LEAST_CALLS_PER_HOUR // 100
        return [Allowance("requests", remaining, _regained_at(response))]

    def request(self, call: Call) -> Request:
        query: dict[str, str | int | None] = {"fields": _PAGE_FIELDS}
        path = [call.subject]
        if call.kind is Kind.SEARCH:
            path, query = ["pages", "search"], {"q": call.subject, "fields": "id,name,link"}
        elif call.kind in _EDGES:
            edge, parameters = _EDGES[call.kind]
            path, query = [call.subject, edge], {**parameters}
        if len(path) > 1:
            query["limit"] = page_limit(call, self.page_size)
            query.update(parse_qsl(call.cursor))
        token = self.required_secret(call, "an access token")
        signature = {"access_token": token}
        if app_secret := self.secret(self.variables()[1]):
            proof = hmac.new(app_secret.encode(), token.encode(), hashlib.sha256)
            signature["appsecret_proof"] = proof.hexdigest()
        return Request(self.url(*path, query=query), secret_query=signature)

    def parse(self, call: Call, response: Response) -> Page:
        body = JsonNode.parse(response.body)
        if response.status == 200 and (page := _page(call, body)):
            return page
        error = body["error"]
        code, message = error["code"].count, self.said(response, error["message"])
        if code in _THROTTLED:
            raise ThrottledError(message, _regained_at(response))
        if code in _BAD_TOKEN or (code == _BAD_PARAMETER and "appsecret_proof" in message):
            raise self.rejected(call, response, error["message"])
        missing = code == _NO_SUCH_NAME or error["error_subcode"].count == _NO_SUCH_OBJECT
        if call.kind is Kind.SEARCH:
            if code in _NO_PERMISSION:
                raise CredentialError(
                    f"{message} Set {self.variable(call)} to the token of an app with "
                    "Page Public Metadata Access or Page Public Content Access."
                )
        elif missing or code in _NO_PERMISSION:
            state = FeedState.GONE if missing else FeedState.PROTECTED
            return Page(state=None if call.post_id else state)
        if code == _BAD_PARAMETER and call.cursor:
            raise StaleCursorError(message)
        if _TOO_MUCH_DATA in message.lower() and (smaller := _halved(call, self.page_size)):
            return Page(next=smaller)
        if code in (1, 2) or error["is_transient"]:
            raise TemporaryError(message)
        raise self.failure(call, response, error["message"])


def _usages(response: Response) -> list[JsonNode]:
    app = JsonNode.parse(response.headers.get("x-app-usage", ""))
    businesses = JsonNode.parse(response.headers.get("x-business-use-case-usage", ""))
    return [usage for usage in (app, *chain.from_iterable(businesses.members)) if usage]


def _regained_at(response: Response) -> float:
    minutes = [usage["estimated_time_to_regain_access"].count or 0 for usage in _usages(response)]
    return response.received_at + (max(minutes, default=0) * MINUTE or HOUR)


def _page(call: Call, body: JsonNode) -> Page | None:
    if call.kind in (Kind.LOOKUP, Kind.PROFILE):
        profile = _profile(body)
        return profile_page(profile) if profile else None
    data, older = body["data"], following(call, _cursor(call, body["paging"]))
    if not data.is_list:
        return None
    match call.kind:
        case Kind.SEARCH:
            return Page(profiles=each(data, _profile), next=older)
        case Kind.COMMENTS:
            return Page(comments=each(data, _comment), next=older)
        case Kind.REPOSTS:
            shares = each(data, _comment)
            reposts = [Repost(s.comment_id, s.author, s.published_at) for s in shares]
            return Page(reposts=reposts, next=older)
    posts = each(data, lambda item: _post(item, call.subject))
    interactions = interactions_of(posts, Kind.COMMENTS, Kind.REPOSTS)
    return Page(
        posts=posts, interactions=interactions, next=older, notes=left_out(call, data, posts)
    )


def _halved(call: Call, page_size: int) -> Call | None:
    """Ask for the same page with half as many items. The cursor keeps that size from then on."""
    cursor = dict(parse_qsl(call.cursor))
    size = int(cursor.get("limit") or page_limit(call, page_size)) // 2
    is_listing = call.kind in _EDGES or call.kind is Kind.SEARCH
    return following(call, urlencode(cursor | {"limit": size})) if size and is_listing else None


def _cursor(call: Call, paging: JsonNode) -> str | None:
    """Find the next page. Only ``next`` tells of one: the last page has a cursor too."""
    if not (link := paging["next"].text):
        return None
    parameters = parse_qsl(link.partition("?")[2])
    kept = [(name, value) for name, value in parameters if name in _PAGING_PARAMETERS]
    size = [pair for pair in parse_qsl(call.cursor) if pair[0] == "limit"]
    return urlencode([*(kept or [("after", paging["cursors"]["after"].text or "")]), *size])


def _profile(page: JsonNode) -> Profile | None:
    if not (page_id := page["id"].text):
        return None
    return Profile(
        profile_id=page_id,
        source=page_id,
        handle=page["username"].text,
        display_name=page["name"].text,
        description=page["about"].text,
        url=page["link"].text,
        follower_count=page["followers_count"].count,
    )


def _post(item: JsonNode, author: str) -> Post | None:
    # A Page's own token also shows its drafts, and posts for a chosen audience.
    is_public = item["privacy"]["value"].text in (None, "EVERYONE")
    if not (post_id := item["id"].text) or not is_public or item["is_published"].value is False:
        return None
    reactions = {
        "likes": item["reactions"]["summary"]["total_count"],
        "comments": item["comments"]["summary"]["total_count"],
        "reposts": item["shares"]["count"],
    }
    return Post(
        post_id=post_id,
        published_at=item["created_time"].time,
        text=(item["message"] or item["story"]).text,
        url=item["permalink_url"].text,
        author=author,
        repost_of=item["parent_id"].text,
        reactions=counts(reactions),
    )


def _comment(item: JsonNode) -> Comment | None:
    if not (comment_id := item["id"].text):
        return None
    return Comment(
        comment_id=comment_id,
        parent_id=item["parent"]["id"].text,
        author=item["from"]["id"].text,
        text=item["message"].text,
        published_at=item["created_time"].time,
    )
