"""Bluesky, through an AppView's public methods."""

from collections.abc import Iterator, Sequence

from nextpoll.collection.accounts import Comment, Profile, Repost
from nextpoll.posts import FeedState, Post
from nextpoll.quotas import Allowance, Limit
from nextpoll.scheduling.batches.batching import Batching
from nextpoll.settings import BlueskySettings
from nextpoll.times import MINUTE
from scrapers.platforms.adapter import (
    Call,
    CallError,
    Kind,
    Page,
    Request,
    Response,
    StaleCursorError,
)
from scrapers.platforms.api import (
    ApiAdapter,
    each,
    epoch_header,
    following,
    header_allowances,
    interactions_of,
    left_out,
    page_limit,
    post_counts,
    profile_page,
)
from scrapers.platforms.jetstream import Jetstream
from scrapers.platforms.json_node import JsonNode, counts

# The method, and the parameter that takes the subject.
_METHODS = {
    Kind.SEARCH: ("actor.searchActors", "q"),
    Kind.LOOKUP: ("actor.getProfile", "actor"),
    Kind.PROFILE: ("actor.getProfile", "actor"),
    Kind.PROBE: ("actor.getProfiles", "actors"),
    Kind.TIMELINE: ("feed.getAuthorFeed", "actor"),
    Kind.COMMENTS: ("feed.getPostThread", "uri"),
    Kind.REPOSTS: ("feed.getRepostedBy", "uri"),
    Kind.QUOTES: ("feed.getQuotes", "uri"),
}
_STATES = {
    "AccountTakedown": FeedState.SUSPENDED,
    "AccountDeactivated": FeedState.GONE,
    "InvalidRequest": FeedState.GONE,
}
# Marks the profile calls that ask why a timeline was refused.
_WHY, _WHY_MIDWAY = "why", "why-midway"


class BlueskyAdapter(ApiAdapter):
    platform = "bluesky"
    label = "Bluesky"
    default_base_url = "https://public.api.bsky.app"
    api_path = "/xrpc"
    page_size = 100
    batching = Batching(25)
    counts_reposts = False
    search_page_size = 100
    default_search_depth = 500
    default_limits = (Limit("requests", 3000, 5 * MINUTE),)
    handle_patterns = (
        r"(https?://)?bsky\.app/profile/(?P<name>[\w.:%-]+)/?",
        r"(at://)?(?P<name>did:(plc|web):[\w.:%-]+)",
        r"@(?P<name>[\w-]+(\.[\w-]+)+)",
        r"(?P<name>[\w-]+\.bsky\.social)",
    )
    settings: BlueskySettings

    def stream(self) -> Jetstream | None:
        return Jetstream(self.settings.jetstream) if self.settings.jetstream else None

    def allowances(self, call: Call, response: Response) -> Sequence[Allowance]:
        reset_at = epoch_header(response, "ratelimit-reset")
        return header_allowances(response, self.buckets(call), "ratelimit-remaining", reset_at)

    def request(self, call: Call) -> Request:
        method, parameter = _METHODS[call.kind]
        subject = call.subject.lstrip("@") if call.kind is Kind.LOOKUP else call.subject
        query: dict[str, str | int | list[str] | None] = {parameter: subject}
        if call.kind is Kind.PROBE:
            query[parameter] = subject.split()
        elif call.kind is Kind.COMMENTS:
            query |= {"depth": 2, "parentHeight": 0}
        elif call.kind not in (Kind.LOOKUP, Kind.PROFILE):
            query |= {"limit": page_limit(call, self.page_size), "cursor": call.cursor}
        return Request(self.url(f"app.bsky.{method}", query=query))

    def parse(self, call: Call, response: Response) -> Page:
        body = JsonNode.parse(response.body)
        error = body["error"].text
        if response.status == 400 and error and call.kind not in (Kind.SEARCH, Kind.PROBE):
            if call.post_id and error == "NotFound":
                return Page()
            if call.kind is Kind.TIMELINE and error in _STATES:
                # The answer is the same for unknown, suspended and deactivated accounts.
                why = _WHY_MIDWAY if call.cursor else _WHY
                return Page(next=Call(Kind.PROFILE, call.subject, cursor=why))
            if not call.post_id and error in _STATES:
                return Page(state=_STATES[error])
        if response.status == 200 and (page := self._page(call, body)):
            return page
        raise self.failure(call, response, body["message"] or body["error"])

    def _page(self, call: Call, body: JsonNode) -> Page | None:
        older = following(call, body["cursor"].text)
        match call.kind:
            case Kind.SEARCH if body["actors"].is_list:
                return Page(profiles=each(filter(_is_public, body["actors"]), _profile), next=older)
            case Kind.LOOKUP | Kind.PROFILE if profile := _profile(body):
                if call.cursor:
                    error = StaleCursorError if call.cursor == _WHY_MIDWAY else CallError
                    raise error(f"{self.host} refused the timeline of an account that exists.")
                if not _is_public(body):
                    return Page(state=FeedState.PROTECTED)
                return profile_page(profile)
            case Kind.PROBE if body["profiles"].is_list:
                public = filter(_is_public, body["profiles"])
                return Page(post_counts=post_counts(each(public, _profile)))
            case Kind.TIMELINE if body["feed"].is_list:
                return _timeline(call, body["feed"], older)
            case Kind.COMMENTS if body["thread"]:
                return Page(comments=list(_comments(body["thread"])))
            case Kind.REPOSTS if body["repostedBy"].is_list:
                profiles = each(filter(_is_public, body["repostedBy"]), _profile)
                return Page(reposts=[Repost(p.profile_id, p.handle) for p in profiles], next=older)
            case Kind.QUOTES if body["posts"].is_list:
                quotes = each(body["posts"], _post)
                reposts = [Repost(q.post_id, q.author, q.published_at) for q in quotes]
                return Page(reposts=reposts, next=older)
        return None


def _is_public(actor: JsonNode) -> bool:
    return all(
        label["val"].text != "!no-unauthenticated" or label["neg"] for label in actor["labels"]
    )


def _profile(actor: JsonNode) -> Profile | None:
    if not (did := actor["did"].text):
        return None
    return Profile(
        profile_id=did,
        source=did,
        handle=actor["handle"].text,
        display_name=actor["displayName"].text,
        description=actor["description"].text,
        url=f"https://bsky.app/profile/{did}",
        follower_count=actor["followersCount"].count,
        post_count=actor["postsCount"].count,
        created_at=actor["createdAt"].time,
    )


def _timeline(call: Call, feed: JsonNode, older: Call | None) -> Page:
    if not all(_is_public(item["reason"]["by"] or item["post"]["author"]) for item in feed):
        return Page(state=FeedState.PROTECTED)
    posts = each(feed, lambda item: _repost(item) if _is_repost(item) else _post(item["post"]))
    interactions = interactions_of(posts, Kind.COMMENTS, Kind.REPOSTS, Kind.QUOTES)
    return Page(
        posts=posts, interactions=interactions, next=older, notes=left_out(call, feed, posts)
    )


def _is_repost(item: JsonNode) -> bool:
    return (item["reason"]["$type"].text or "").endswith("#reasonRepost")


def _post(view: JsonNode) -> Post | None:
    if not (uri := view["uri"].text) or not _is_public(view["author"]):
        return None
    reactions = {
        "likes": view["likeCount"],
        "comments": view["replyCount"],
        "reposts": view["repostCount"],
        "quotes": view["quoteCount"],
    }
    return Post(
        post_id=uri,
        published_at=view["record"]["createdAt"].time or view["indexedAt"].time,
        text=view["record"]["text"].text,
        url=f"https://bsky.app/profile/{view['author']['did'].text}/post/{uri.rpartition('/')[2]}",
        author=view["author"]["handle"].text,
        reply_to=view["record"]["reply"]["parent"]["uri"].text,
        reactions=counts(reactions),
    )


def _repost(item: JsonNode) -> Post | None:
    """Read an item of a feed. A repost carries the original post, and only its reason differs."""
    if not (original_uri := item["post"]["uri"].text):
        return None
    reason, original = item["reason"], _post(item["post"])
    return Post(
        post_id=reason["uri"].text or f"{original_uri}#repost",
        published_at=reason["indexedAt"].time,
        text=original.text if original else None,
        url=original.url if original else None,
        author=reason["by"]["handle"].text,
        repost_of=original_uri,
    )


def _comments(thread: JsonNode, parent_id: str | None = None) -> Iterator[Comment]:
    for reply in thread["replies"]:
        if post := _post(reply["post"]):  # Deleted and blocked replies have none.
            yield Comment(post.post_id, parent_id, post.author, post.text, post.published_at)
            if parent_id is None:
                yield from _comments(reply, post.post_id)
