"""Mastodon, and servers that speak its client API.

A poll reads the newest page and goes back with ``max_id``. ``since_id`` would leave a gap.
``min_id`` would miss posts that federate late, and count against the tighter limit on paging.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import parse_qs

from nextpoll.collection.accounts import Comment, Profile, Repost
from nextpoll.post_text import html_text
from nextpoll.posts import FeedState, Post
from nextpoll.quotas import Allowance, Limit
from nextpoll.scheduling.batches.batching import Batching
from nextpoll.times import MINUTE
from scrapers.platforms.adapter import Call, Kind, Page, Request, Response
from scrapers.platforms.api import (
    ApiAdapter,
    each,
    following,
    header_allowances,
    interactions_of,
    left_out,
    page_limit,
    post_counts,
    profile_page,
)
from scrapers.platforms.json_node import JsonNode, counts

_WINDOW_SECONDS = 5 * MINUTE
_NEXT_LINK = re.compile(r'<[^<>?]*\?([^<>]*)>\s*;\s*rel="?next\b')
# A token also shows what its owner may see as a follower or a member, which is not ours to collect.
_PUBLIC = ("public", "unlisted")
_SHORTEST_ANONYMOUS_SEARCH = 3
_TOO_SHORT = "{} found nothing for {!r}: under three characters, a search needs a user's token."


class MastodonAdapter(ApiAdapter):
    platform = "mastodon"
    label = "Mastodon"
    default_base_url = "https://mastodon.social"
    api_path = "/api"
    page_size = 40
    # A post from another server takes its place when it arrives, and keeps its own date.
    is_ordered_by_date = False
    batching = Batching(40)
    search_page_size = 40
    default_search_depth = 200
    default_limits = (Limit("requests", 300, _WINDOW_SECONDS), Limit("paging", 300, 15 * MINUTE))
    handle_patterns = (
        r"@?(?P<name>[\w.-]+)@(?P<host>[\w-]+(\.[\w-]+)+(:\d+)?)",
        r"(?P<host>https?://[^/@\s]+)/@(?P<name>\w+(@[\w.-]+)?)/?",
    )

    def variables(self) -> Sequence[str]:
        # One per server, so that no server is ever shown another's token.
        return [f"NEXTPOLL_MASTODON_TOKEN_{re.sub(r'[^A-Z0-9]', '_', self.host.upper())}"]

    def buckets(self, call: Call) -> Sequence[str]:
        paging = call.cursor and call.kind is not Kind.SEARCH
        return ("requests", "paging") if paging else ("requests",)

    def search(self, keyword: str, depth: int | None) -> Call | None:
        if not self.secret(self.variables()[0]):  # Going past the first page needs a token.
            depth = min(depth or self.search_page_size, self.search_page_size)
        return super().search(keyword, depth)

    def allowances(self, call: Call, response: Response) -> Sequence[Allowance]:
        reset_at = JsonNode(response.headers.get("x-ratelimit-reset")).seconds
        buckets = self.buckets(call)
        # The headers describe whichever limit has least left, without naming it.
        if reset_at and reset_at - response.received_at > _WINDOW_SECONDS + MINUTE:
            buckets = buckets[-1:]
        return header_allowances(response, buckets, "x-ratelimit-remaining", reset_at)

    def request(self, call: Call) -> Request:
        query: dict[str, str | int | list[str] | None] = {}
        path: tuple[str, ...]
        match call.kind:
            case Kind.SEARCH:
                path = ("v2", "search")
                size = page_limit(call, self.search_page_size)
                query = {"q": call.subject, "type": "accounts", "limit": size}
                query["offset"] = call.cursor
            case Kind.LOOKUP:
                path, query = ("v1", "accounts", "lookup"), {"acct": call.subject.lstrip("@")}
            case Kind.PROFILE:
                path = ("v1", "accounts", call.subject)
            case Kind.PROBE:  # Since version 4.3.
                path, query = ("v1", "accounts"), {"id[]": call.subject.split()}
            case Kind.TIMELINE:
                path = ("v1", "accounts", call.subject, "statuses")
                query = {"limit": page_limit(call, self.page_size), "max_id": call.cursor}
            case Kind.COMMENTS:
                path = ("v1", "statuses", call.subject, "context")
            case _:
                path = ("v1", "statuses", call.subject, "reblogged_by")
                query = {"limit": page_limit(call, 80), "max_id": call.cursor}
        token = self.secret(self.variable(call))
        signature = {"Authorization": f"Bearer {token}"} if token else {}
        return Request(self.url(*path, query=query), secret_headers=signature)

    def parse(self, call: Call, response: Response) -> Page:
        body = JsonNode.parse(response.body)
        reason = body["error"]
        if response.status == 401 and call.kind is Kind.SEARCH and call.cursor:
            variable = self.variable(call)  # The first page was answered, so the token is valid.
            return Page(
                notes=f"{self.host} gives one page of a search, as {variable} is no user's."
            )
        if response.status == 401 or (response.status == 422 and "authent" in (reason.text or "")):
            raise self.rejected(call, response, reason)
        if response.status in (404, 410) and call.kind not in (Kind.SEARCH, Kind.PROBE):
            if call.post_id:
                return Page()
            if response.status == 410 or reason:  # A proxy's 404 page says nothing of the account.
                return Page(state=FeedState.GONE if response.status == 404 else FeedState.SUSPENDED)
        if response.status == 200 and (page := self._page(call, response, body)):
            return page
        raise self.failure(call, response, reason)

    def _page(self, call: Call, response: Response, body: JsonNode) -> Page | None:
        link = _NEXT_LINK.search(response.headers.get("link", ""))
        older = following(call, parse_qs(link[1]).get("max_id", [""])[0] if link else None)
        match call.kind:
            case Kind.SEARCH if body["accounts"].is_list:
                found = len(list(body["accounts"]))
                offset = str(int(call.cursor or 0) + found)
                more = found and self.secret(self.variable(call))
                profiles = each(body["accounts"], self._profile)
                if not found and len(call.subject) < _SHORTEST_ANONYMOUS_SEARCH:
                    return Page(notes=_TOO_SHORT.format(self.host, call.subject))
                return Page(profiles=profiles, next=following(call, offset if more else None))
            case Kind.LOOKUP | Kind.PROFILE if profile := self._profile(body):
                state = FeedState.SUSPENDED if body["suspended"] else FeedState.ACTIVE
                return replace(profile_page(profile, state), notes=self._moved(body))
            case Kind.PROBE if body.is_list:
                active = (account for account in body if not account["suspended"])
                return Page(post_counts=post_counts(each(active, self._profile)))
            case Kind.TIMELINE if body.value == [] and not (call.cursor or older):
                # A suspended account has an empty timeline, and only its profile says so.
                return Page(next=Call(Kind.PROFILE, call.subject))
            case Kind.TIMELINE if body.is_list:
                posts = each(body, self._post)
                interactions = interactions_of(posts, Kind.COMMENTS, Kind.REPOSTS)
                notes = left_out(call, body, posts, self._moved(body.first["account"]))
                return Page(posts=posts, interactions=interactions, next=older, notes=notes)
            case Kind.COMMENTS if body["descendants"].is_list:
                return Page(comments=each(body["descendants"], lambda n: self._comment(call, n)))
            case Kind.REPOSTS if body.is_list:
                profiles = each(body, self._profile)
                return Page(reposts=[Repost(p.profile_id, p.handle) for p in profiles], next=older)
        return None

    def _moved(self, account: JsonNode) -> str | None:
        successor = self._handle(account["moved"])
        return successor and f"The account has moved to @{successor}. Add that one to follow it."

    def _handle(self, account: JsonNode) -> str | None:
        acct = account["acct"].text
        return f"{acct}@{self.host}" if acct and "@" not in acct else acct

    def _profile(self, account: JsonNode) -> Profile | None:
        if not (account_id := account["id"].text):
            return None
        return Profile(
            profile_id=f"{self.host}/{account_id}",  # Each server numbers accounts for itself.
            source=account_id,
            handle=self._handle(account),
            display_name=account["display_name"].text,
            description=_plain(account["note"]),
            url=account["url"].text,
            follower_count=account["followers_count"].count,
            post_count=account["statuses_count"].count,
            created_at=account["created_at"].time,
        )

    def _post(self, status: JsonNode) -> Post | None:
        shown = status["reblog"] or status
        if not (status_id := status["id"].text) or not (_is_public(status) and _is_public(shown)):
            return None
        reactions = {
            "likes": status["favourites_count"],
            "comments": status["replies_count"],
            "reposts": status["reblogs_count"],
            "quotes": status["quotes_count"],
        }
        return Post(
            post_id=status_id,
            published_at=status["created_at"].time,
            title=shown["spoiler_text"].text,
            text=_plain(shown["content"]),
            url=(shown["url"] or shown["uri"]).text,
            author=self._handle(status["account"]),
            reply_to=status["in_reply_to_id"].text,
            repost_of=status["reblog"]["id"].text,
            reactions={} if status["reblog"] else counts(reactions),
        )

    def _comment(self, call: Call, status: JsonNode) -> Comment | None:
        if not (post := self._post(status)):
            return None
        parent_id = None if post.reply_to == call.subject else post.reply_to
        return Comment(post.post_id, parent_id, post.author, post.text, post.published_at)


def _is_public(status: JsonNode) -> bool:
    return status["visibility"].text in _PUBLIC and not status["local_only"]


def _plain(html: JsonNode) -> str | None:
    return html_text(html.text or "") or None
