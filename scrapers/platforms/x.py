"""X, through API v2, which bills each post and user that it returns."""

import html
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace

from nextpoll.collection.accounts import Comment, Profile, Repost
from nextpoll.posts import FeedState, Post
from nextpoll.quotas import Allowance, Limit, day_bounds, microdollars
from nextpoll.scheduling.batches.batching import Batching
from nextpoll.settings import XSettings
from nextpoll.times import HOUR, MINUTE, WEEK, iso
from scrapers.platforms.adapter import (
    Call,
    CredentialError,
    Kind,
    Page,
    Request,
    Response,
    StaleCursorError,
    ThrottledError,
)
from scrapers.platforms.api import (
    ApiAdapter,
    each,
    epoch_header,
    following,
    header_allowances,
    page_limit,
    profile_page,
)
from scrapers.platforms.json_node import JsonNode, counts

# Each endpoint has a limit of its own: its path, requests per 15 minutes, and smallest page.
_ENDPOINTS = {
    Kind.SEARCH: ("users/search", 900, 1),
    Kind.LOOKUP: ("users/by/username/*", 300, 1),
    Kind.PROFILE: ("users/*", 300, 1),
    Kind.TIMELINE: ("users/*/tweets", 10_000, 5),
    Kind.COMMENTS: ("tweets/search/recent", 450, 10),
    Kind.REPOSTS: ("tweets/*/retweeted_by", 75, 1),
    Kind.QUOTES: ("tweets/*/quote_tweets", 75, 10),
}
_OF_ONE_USER = (Kind.LOOKUP, Kind.PROFILE)
_OF_USERS = (*_OF_ONE_USER, Kind.SEARCH, Kind.REPOSTS)
_USER_FIELDS = "created_at,description,protected,public_metrics"
_MAX_QUERY_LENGTH = 50
# A probe searches for the posts of many authors, where a search for replies would.
_SEARCHES_LIKE = {Kind.PROBE: Kind.COMMENTS}
_OF_FEEDS = (Kind.TIMELINE, Kind.PROBE)
# A query has 512 characters, which hold 18 of the longest ids. A timeline that is read again is
# billed again, so blind fetches are to be about a seventh as frequent as elsewhere.
_BATCHING = Batching(18, delivers=True, blind_cost=50)
# A search leaves out the last 30 seconds, so the next one starts a little before those.
_OVERLAP_SECONDS = 35


class XAdapter(ApiAdapter):
    platform = "x"
    lists_every_post = True
    label = "X"
    default_base_url = "https://api.x.com"
    api_path = "/2"
    page_size = 100
    batching = _BATCHING
    probe_reach_seconds = WEEK - HOUR
    search_page_size = 100
    default_search_depth = 100
    default_limits = tuple(
        Limit(kind.value, requests, 15 * MINUTE) for kind, (_, requests, _) in _ENDPOINTS.items()
    )
    handle_patterns = (
        r"(https?://)?(www\.|mobile\.)?(x|twitter)\.com/@?(?P<name>\w{1,15})/?(\?.*)?",
    )
    settings: XSettings

    def variables(self) -> Sequence[str]:
        return ("NEXTPOLL_X_BEARER_TOKEN", "NEXTPOLL_X_USER_TOKEN")

    def variable(self, call: Call) -> str:
        app, user = self.variables()
        return user if call.kind is Kind.SEARCH else app

    def buckets(self, call: Call) -> Sequence[str]:
        return (_endpoint(call).value,)

    def allowances(self, call: Call, response: Response) -> Sequence[Allowance]:
        reset_at = epoch_header(response, "x-rate-limit-reset")
        return header_allowances(response, self.buckets(call), "x-rate-limit-remaining", reset_at)

    def search(self, keyword: str, depth: int | None) -> Call | None:
        unaccented = "".join(
            letter
            for letter in unicodedata.normalize("NFKD", keyword)
            if not unicodedata.combining(letter)
        )
        query = " ".join(re.findall(r"[\w']+", unaccented))
        if not query.isascii() or not 0 < len(query) <= _MAX_QUERY_LENGTH:
            return None
        return super().search(query, depth)

    def caught_up(self, call: Call, found: int, new: int) -> bool:
        return not call.since_id and super().caught_up(call, found, new)

    def most_microdollars(self, call: Call) -> int:
        if call.kind in _OF_USERS:
            return self._price(users=1 if call.kind in _OF_ONE_USER else self._size(call))
        size = self._size(call)
        # Each post can bring the one it answers and the one it quotes, and its author.
        posts = 3 * size if "referenced" in self._expansions(call) else size
        return self._price(posts, users=size if "author_id" in self._expansions(call) else 0)

    def request(self, call: Call) -> Request:
        query: dict[str, str | int | None] = {}
        if call.kind in _OF_USERS:
            query["user.fields"] = _USER_FIELDS
        else:
            word = self.settings.spelling
            fields = f"created_at,public_metrics,conversation_id,note_{word}"
            references = ",author_id,referenced_tweets" if word == "tweet" else ""
            query[f"{word}.fields"] = fields + references
            query["expansions"] = self._expansions(call) or None
        if call.kind in (Kind.SEARCH, Kind.COMMENTS):
            operator = "conversation_id:" if call.kind is Kind.COMMENTS else ""
            query |= {"query": operator + call.subject, "next_token": call.cursor}
        elif call.kind is Kind.PROBE:
            authors = " OR ".join(f"from:{source}" for source in call.subject.split())
            start = call.looked_at and iso(call.looked_at - _OVERLAP_SECONDS)
            query |= {"query": authors, "start_time": start, "next_token": call.cursor}
        else:
            query |= {"pagination_token": call.cursor, "since_id": call.since_id}
        if call.kind not in _OF_ONE_USER:
            query["max_results"] = self._size(call)
        template = _ENDPOINTS[_endpoint(call)][0].split("/")
        path = [call.subject.lstrip("@") if part == "*" else part for part in template]
        what = "a user token to search" if call.kind is Kind.SEARCH else "an app's bearer token"
        signature = {"Authorization": f"Bearer {self.required_secret(call, what)}"}
        return Request(self.url(*path, query=query), secret_headers=signature)

    def parse(self, call: Call, response: Response) -> Page:
        body = JsonNode.parse(response.body)
        is_result = body["data"].value is not None or body["meta"].value is not None
        if response.status == 200 and is_result and not _state(body):
            page = _page(call, body)
            found = len(list(body["data"])) if body["data"].is_list else int(bool(body["data"]))
            posts, users = (0, found) if call.kind in _OF_USERS else (found, 0)
            posts += len(list(_spelled(body["includes"], "{}s")))
            users += len(list(body["includes"]["users"]))
            return replace(page, billed_microdollars=self._price(posts, users))
        if call.kind is not Kind.PROBE and (state := _state(body)):
            return Page(state=None if call.post_id else state)
        reason = body["errors"].first["message"] or body["detail"] or body["title"]
        if response.status == 402:
            raise CredentialError(
                f"{self.said(response, reason)} Buy credit for the app of {self.variable(call)}."
            )
        if response.status in (401, 403) and body:
            raise self.rejected(call, response, reason)
        if (body["type"].text or "").endswith("usage-capped"):
            # The cap is monthly, from a day that the answer does not name: ask again each day.
            _, midnight = day_bounds(response.received_at, "UTC")
            raise ThrottledError(self.said(response, reason), midnight)
        if response.status == 400 and call.cursor:
            raise StaleCursorError(self.said(response, reason))
        error = self.failure(call, response, reason)
        if isinstance(error, ThrottledError) and response.status == 429:
            error.bucket = self.buckets(call)[0]
        raise error

    def _size(self, call: Call) -> int:
        return page_limit(call, self.page_size, least=_ENDPOINTS[_endpoint(call)][2])

    def _expansions(self, call: Call) -> str:
        """Ask for as little as will do, since what comes back is billed."""
        if self.settings.spelling == "tweet":
            return "referenced_tweets.id" if call.kind in _OF_FEEDS else ""
        if call.kind in _OF_FEEDS:
            author = ",author_id" if call.kind is Kind.PROBE else ""
            return f"referenced_posts,edit_history_post_ids{author}"
        return "author_id,referenced_posts" if call.kind is Kind.COMMENTS else "author_id"

    def _price(self, posts: int = 0, users: int = 0) -> int:
        per_post, per_user = self.settings.dollars_per_post, self.settings.dollars_per_user
        return microdollars(posts * per_post + users * per_user)


def _endpoint(call: Call) -> Kind:
    return _SEARCHES_LIKE.get(call.kind, call.kind)


def _spelled(node: JsonNode, name: str) -> JsonNode:
    return node[name.format("tweet")] or node[name.format("post")]


def _state(body: JsonNode) -> FeedState | None:
    """Read the account's state. Errors beside data are about posts referred to, not about it."""
    if body["data"]:
        return None
    for error in body["errors"]:
        problem = (error["type"].text or "").rpartition("/")[2]
        if problem == "not-authorized-for-resource":
            return FeedState.PROTECTED
        if problem == "resource-unavailable":
            return FeedState.SUSPENDED
        if problem == "resource-not-found":
            return FeedState.SUSPENDED if error["title"].text == "Forbidden" else FeedState.GONE
    return None


def _page(call: Call, body: JsonNode) -> Page:
    data, older = body["data"], following(call, body["meta"]["next_token"].text)
    match call.kind:
        case Kind.SEARCH:
            return Page(profiles=each(data, _profile), next=older)
        case Kind.TIMELINE:
            return _timeline(call, body, older)
        case Kind.PROBE:
            return Page(delivered=_by_author(body), next=older)
        case Kind.COMMENTS:
            return Page(comments=each(data, lambda reply: _comment(call, reply)), next=older)
        case Kind.REPOSTS:
            users = each(data, _profile)
            return Page(reposts=[Repost(u.profile_id, u.profile_id) for u in users], next=older)
        case Kind.QUOTES:
            quotes = [
                Repost(quote_id, quote["author_id"].text, quote["created_at"].time)
                for quote in data
                if (quote_id := quote["id"].text)
            ]
            return Page(reposts=quotes, next=older)
    if not (profile := _profile(data)):
        return Page()
    return profile_page(profile, FeedState.PROTECTED if data["protected"] else FeedState.ACTIVE)


def _profile(user: JsonNode) -> Profile | None:
    if not (user_id := user["id"].text):
        return None
    return Profile(
        profile_id=user_id,
        source=user_id,
        handle=user["username"].text,
        display_name=user["name"].text,
        description=user["description"].text,
        url=f"https://x.com/i/user/{user_id}",
        follower_count=user["public_metrics"]["followers_count"].count,
        post_count=_spelled(user["public_metrics"], "{}_count").count,
        created_at=user["created_at"].time,
    )


def _included(body: JsonNode) -> dict[str | None, JsonNode]:
    return {post["id"].text: post for post in _spelled(body["includes"], "{}s")}


def _by_author(body: JsonNode) -> dict[str, list[Post]]:
    included = _included(body)
    found: dict[str, list[Post]] = {}
    for item in body["data"]:
        if (current_id := item["id"].text) and (author := item["author_id"].text):
            found.setdefault(author, []).append(_post(item, current_id, author, included))
    return found


def _timeline(call: Call, body: JsonNode, older: Call | None) -> Page:
    included = _included(body)
    posts, interactions = [], []
    for item in body["data"]:
        if not (current_id := item["id"].text):
            continue
        posts.append(post := _post(item, current_id, call.subject, included))
        # Searching a reply's conversation would bring, and bill, the whole of someone else's.
        kinds = (Kind.REPOSTS, Kind.QUOTES, *(() if post.reply_to else (Kind.COMMENTS,)))
        interactions += [
            Call(kind, current_id, post_id=post.post_id)
            for kind in kinds
            if post.reactions.get(kind)
        ]
    newest = (body["meta"]["newest_id"] or body["data"].first["id"]).text
    return Page(posts=posts, interactions=interactions, next=older, since_id=newest)


def _post(
    item: JsonNode, current_id: str, author: str, included: Mapping[str | None, JsonNode]
) -> Post:
    repost_of = _referred(item, "retweeted")
    metrics = item["public_metrics"]
    reactions = {
        "likes": metrics["like_count"],
        "comments": metrics["reply_count"],
        "reposts": metrics["retweet_count" if metrics["retweet_count"].text else "repost_count"],
        "quotes": metrics["quote_count"],
        "views": metrics["impression_count"],
    }
    return Post(
        # Each edit gets a new id, but it is the same post.
        post_id=_spelled(item, "edit_history_{}_ids").first.text or current_id,
        published_at=item["created_at"].time,
        text=_text(included.get(repost_of, item) if repost_of else item),
        url=f"https://x.com/i/status/{current_id}",
        author=author,
        reply_to=_referred(item, "replied_to"),
        repost_of=repost_of,
        reactions={} if repost_of else counts(reactions),
    )


def _comment(call: Call, reply: JsonNode) -> Comment | None:
    if (comment_id := reply["id"].text) is None or comment_id == call.subject:
        return None
    parent_id = _referred(reply, "replied_to")
    return Comment(
        comment_id=comment_id,
        parent_id=None if parent_id in (call.subject, call.post_id) else parent_id,
        author=reply["author_id"].text,
        text=_text(reply),
        published_at=reply["created_at"].time,
    )


def _referred(item: JsonNode, how: str) -> str | None:
    references = _spelled(item, "referenced_{}s")
    return next((ref["id"].text for ref in references if ref["type"].text == how), None)


def _text(item: JsonNode) -> str | None:
    text = (_spelled(item, "note_{}")["text"] or item["text"]).text
    return text and html.unescape(text)
