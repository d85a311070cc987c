"""YouTube channels, through the Data API.

A feed's source is the channel's id and, once that is known, ``/`` and its playlist of uploads.
"""

from collections.abc import Sequence
from dataclasses import replace

from nextpoll.collection.accounts import Comment, Profile
from nextpoll.posts import FeedState, Post
from nextpoll.quotas import Limit, day_bounds
from nextpoll.scheduling.batches.batching import Batching
from nextpoll.times import DAY, MINUTE
from scrapers.platforms.adapter import (
    Call,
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
    following,
    left_out,
    page_limit,
    post_counts,
    profile_page,
)
from scrapers.platforms.json_node import JsonNode, counts

_QUOTA_ZONE = "America/Los_Angeles"
_CHANNEL_ID_LENGTH = 24
_NOTHING_THERE = {"commentsDisabled", "videoNotFound", "commentNotFound"}
_STATES = {
    "channelNotFound": FeedState.GONE,
    "channelClosed": FeedState.GONE,
    "channelSuspended": FeedState.SUSPENDED,
    "playlistItemsNotAccessible": FeedState.PROTECTED,
}
_BAD_KEY = {"keyInvalid", "keyExpired", "accessNotConfigured", "ipRefererBlocked"}


class YouTubeAdapter(ApiAdapter):
    platform = "youtube"
    label = "YouTube"
    default_base_url = "https://youtube.googleapis.com"
    api_path = "/youtube/v3"
    page_size = 50
    batching = Batching(50)
    search_page_size = 50
    default_search_depth = 50
    default_limits = (
        Limit("search", 100, DAY, _QUOTA_ZONE),
        Limit("reads", 10_000, DAY, _QUOTA_ZONE),
    )
    handle_patterns = (
        r"(https?://)?(www\.|m\.)?youtube\.com/(channel/(?=UC)|(?=@))(?P<name>@?[\w.%-]+)([/?].*)?",
    )

    def variables(self) -> Sequence[str]:
        return ("NEXTPOLL_YOUTUBE_API_KEY",)

    def buckets(self, call: Call) -> Sequence[str]:
        return ("search",) if call.kind is Kind.SEARCH else ("reads",)

    def request(self, call: Call) -> Request:
        channel, _, playlist = call.subject.partition("/")
        query: dict[str, str | int | None]
        match call.kind:
            case Kind.SEARCH:
                resource = "search"
                query = {"part": "snippet", "type": "channel", "q": call.subject}
                query["maxResults"] = page_limit(call, self.search_page_size)
            case Kind.TIMELINE if playlist:
                resource = "playlistItems"
                query = {"part": "snippet,contentDetails", "playlistId": playlist}
                query["maxResults"] = page_limit(call, self.page_size)
            case Kind.PROBE:
                resource = "channels"
                query = {"part": "statistics", "id": ",".join(_sources_by_channel(call))}
            case Kind.COUNTS:
                resource, query = "videos", {"part": "statistics", "id": call.subject}
            case Kind.COMMENTS:
                resource = "commentThreads"
                query = {"part": "snippet,replies", "videoId": call.subject, "order": "time"}
                query |= {"textFormat": "plainText", "maxResults": page_limit(call, 100)}
            case Kind.REPLIES:
                resource, query = "comments", {"part": "snippet", "parentId": call.subject}
                query |= {"textFormat": "plainText", "maxResults": page_limit(call, 100)}
            case _:
                is_id = channel.startswith("UC") and len(channel) == _CHANNEL_ID_LENGTH
                by = "forHandle" if call.kind is Kind.LOOKUP and not is_id else "id"
                resource = "channels"
                query = {"part": "snippet,statistics,contentDetails", by: channel}
        url = self.url(resource, query=query | {"pageToken": call.cursor})
        return Request(url, secret_query={"key": self.required_secret(call, "an API key")})

    def parse(self, call: Call, response: Response) -> Page:
        body = JsonNode.parse(response.body)
        # An empty result has no "items", only the fields that every result has.
        if response.status == 200 and (body["items"].is_list or body["kind"] or body["pageInfo"]):
            return _page(call, body["items"], following(call, body["nextPageToken"].text))
        reason = body["error"]["errors"].first["reason"].text
        message = body["error"]["message"]
        words = (message.text or "").lower()
        if reason in ("quotaExceeded", "dailyLimitExceeded") or "per day" in words:
            _, midnight = day_bounds(response.received_at, _QUOTA_ZONE)
            raise ThrottledError(self.said(response, message), midnight, self.buckets(call)[0])
        if response.status == 403 and reason in ("rateLimitExceeded", "userRateLimitExceeded"):
            raise ThrottledError(self.said(response, message), response.received_at + MINUTE)
        if response.status == 401 or reason in _BAD_KEY or "api key" in words:
            raise self.rejected(call, response, message)
        if reason == "invalidPageToken":
            raise StaleCursorError(self.said(response, message))
        if call.kind is Kind.PROBE:  # The reasons below cannot say which channel they mean.
            raise self.failure(call, response, message)
        if reason == "playlistNotFound":  # The channel is empty, or gone: its profile tells.
            return Page(next=Call(Kind.PROFILE, call.subject))
        if reason in _NOTHING_THERE or (reason == "forbidden" and call.post_id):
            return Page()
        if reason in _STATES and not call.post_id:
            return Page(state=_STATES[reason])
        raise self.failure(call, response, message)


def _page(call: Call, items: JsonNode, older: Call | None) -> Page:
    match call.kind:
        case Kind.SEARCH:
            return Page(profiles=each(items, _profile), next=older)
        case Kind.TIMELINE if "/" in call.subject:
            posts = each(items, _post)
            ids = ",".join(post.post_id for post in posts)
            details = [Call(Kind.COUNTS, ids)] if ids else []
            return Page(
                posts=posts, details=details, next=older, notes=left_out(call, items, posts)
            )
        case Kind.PROBE:
            sources, told = _sources_by_channel(call), post_counts(each(items, _profile))
            asked = {sources[channel]: told[channel] for channel in told.keys() & sources.keys()}
            return Page(post_counts=asked, next=older)
        case Kind.COUNTS:
            return _counts(items)
        case Kind.COMMENTS:
            return _threads(call, items, older)
        case Kind.REPLIES:
            return Page(comments=each(items, _comment), next=older)
    if not (profile := _profile(items.first)):
        return Page(state=FeedState.GONE)
    if call.kind is Kind.TIMELINE and "/" in profile.source:
        return replace(profile_page(profile), next=replace(call, subject=profile.source))
    return profile_page(profile)


def _sources_by_channel(call: Call) -> dict[str, str]:
    return {source.partition("/")[0]: source for source in call.subject.split()}


def _profile(channel: JsonNode) -> Profile | None:
    if not (channel_id := channel["id"]["channelId"].text or channel["id"].text):
        return None
    uploads = channel["contentDetails"]["relatedPlaylists"]["uploads"].text
    return Profile(
        profile_id=channel_id,
        source=f"{channel_id}/{uploads}" if uploads else channel_id,
        handle=channel["snippet"]["customUrl"].text,
        display_name=channel["snippet"]["title"].text,
        description=channel["snippet"]["description"].text,
        url=f"https://www.youtube.com/channel/{channel_id}",
        follower_count=channel["statistics"]["subscriberCount"].count,
        post_count=channel["statistics"]["videoCount"].count,
        created_at=channel["snippet"]["publishedAt"].time,
    )


def _post(item: JsonNode) -> Post | None:
    video_id = item["contentDetails"]["videoId"].text
    # The snippet's own time is when the video joined the playlist. Private videos have no other.
    published_at = item["contentDetails"]["videoPublishedAt"].time
    if not video_id or published_at is None:
        return None
    return Post(
        post_id=video_id,
        published_at=published_at,
        title=item["snippet"]["title"].text,
        text=item["snippet"]["description"].text,
        url=f"https://www.youtube.com/watch?v={video_id}",
        author=item["snippet"]["channelId"].text,
    )


def _counts(videos: JsonNode) -> Page:
    names = {"views": "viewCount", "likes": "likeCount", "comments": "commentCount"}
    reactions = {
        video_id: counts({kind: video["statistics"][name] for kind, name in names.items()})
        for video in videos
        if (video_id := video["id"].text)
    }
    interactions = [
        Call(Kind.COMMENTS, video_id, post_id=video_id)
        for video_id, found in reactions.items()
        if found.get("comments")
    ]
    return Page(reactions=reactions, interactions=interactions)


def _threads(call: Call, threads: JsonNode, older: Call | None) -> Page:
    comments, unfinished = [], []
    for thread in threads:
        if top := _comment(thread["snippet"]["topLevelComment"]):
            replies = each(thread["replies"]["comments"], _comment)
            comments += [top, *replies]
            if (thread["snippet"]["totalReplyCount"].count or 0) > len(replies):
                unfinished.append(Call(Kind.REPLIES, top.comment_id, post_id=call.post_id))
    return Page(comments=comments, interactions=unfinished, next=older)


def _comment(comment: JsonNode) -> Comment | None:
    if not (comment_id := comment["id"].text):
        return None
    snippet = comment["snippet"]
    return Comment(
        comment_id=comment_id,
        parent_id=snippet["parentId"].text,
        author=snippet["authorChannelId"]["value"].text,
        text=(snippet["textOriginal"] or snippet["textDisplay"]).text,
        published_at=snippet["publishedAt"].time,
    )
