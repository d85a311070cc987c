from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from tests.support.platforms.base import START, BadRequestError, Double, answer, stamp

_KEY = "youtube-secret-81cc"
_PAGING = "maxResults pageToken"
_PACIFIC = ZoneInfo("America/Los_Angeles")


class YouTubeDouble(Double):
    platform = "youtube"
    routes = (
        ("/youtube/v3/search", "search", f"q type {_PAGING}"),
        ("/youtube/v3/channels", "channels", "id forHandle"),
        ("/youtube/v3/playlistItems", "playlist_items", f"playlistId {_PAGING}"),
        ("/youtube/v3/videos", "videos", "id"),
        ("/youtube/v3/commentThreads", "comment_threads", f"videoId order textFormat {_PAGING}"),
        ("/youtube/v3/comments", "comments", f"parentId textFormat {_PAGING}"),
    )
    everywhere = "key part"
    default_limits = {"search": (100, None), "reads": (10_000, None)}  # noqa: RUF012

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.environment = {"NEXTPOLL_YOUTUBE_API_KEY": _KEY}

    def source(self, account):
        return f"UC{account.number:022d}"

    def handle(self, account):
        return f"@{account.name}"

    def post_id(self, entry):
        return f"v{entry.number:010d}"

    def buckets(self, route, request):
        return ["search" if route == "search" else "reads"]

    def window_end(self, bucket, now):
        tomorrow = datetime.fromtimestamp(now, _PACIFIC).date() + timedelta(days=1)
        return datetime.combine(tomorrow, time(), _PACIFIC).timestamp()

    def unauthorised(self, route, request):
        if (key := request.query.get("key")) != _KEY:
            return _error(400, "badRequest", f"API key not valid: {key}")
        return None

    def throttled(self, route, usage):
        if route == "search":
            return _error(429, "rateLimitExceeded", "Quota exceeded for 'Search Queries per day'")
        return _error(403, "quotaExceeded", "You have exceeded your quota.")

    def bad_request(self, message):
        return _error(400, "invalidParameter", message)

    def search(self, request):
        def result(account):
            kind = {"kind": "youtube#channel", "channelId": self.source(account)}
            return {"id": kind, "snippet": {"title": account.name.title()}}

        return self._listing(request, "search", self.matching(request.query["q"]), result, 5, 50)

    def channels(self, request):
        query = request.query
        ids = query.get("id") or self.source(self.find(query["forHandle"], self.handle))
        found = self.find_all(ids.split(","), 50)
        return self._list(request, "channel", [*map(self._channel, found)])

    def _channel(self, found):
        count = len(self.probed_posts(found))
        return {
            "id": self.source(found),
            "snippet": {
                "title": found.name.title(),
                "description": found.about,
                "customUrl": self.handle(found),
                "publishedAt": stamp(START),
            },
            "statistics": {"subscriberCount": "7", "videoCount": str(count)},
            "contentDetails": {"relatedPlaylists": {"uploads": f"UU{found.number}"}},
        }

    def playlist_items(self, request):
        found = self.find(request.query["playlistId"], lambda account: f"UU{account.number}")
        if found.state == "suspended":
            return _error(403, "channelSuspended", "The channel is suspended.")
        if found.state == "protected":
            return _error(403, "playlistItemsNotAccessible", "Not authorized.")
        if found.state == "gone" or not found.posts:
            return _error(404, "playlistNotFound", "The playlist cannot be found.")

        def item(entry):
            snippet = {
                "title": "A video",
                "description": entry.text,
                "channelId": self.source(found),
            }
            details = {"videoId": self.post_id(entry), "videoPublishedAt": stamp(entry.at)}
            joined = {"publishedAt": stamp(entry.at - 999)}
            return {
                "id": f"i{entry.number}",
                "snippet": snippet | joined,
                "contentDetails": details,
            }

        return self._listing(request, "playlistItem", found.newest_first, item, 5, 50)

    def videos(self, request):
        if len(ids := request.query["id"].split(",")) > 50:
            raise BadRequestError("more than 50 ids")
        items = [
            {
                "id": self.post_id(entry),
                "statistics": {
                    "likeCount": str(entry.likes),
                    "commentCount": str(len(entry.replies)),
                },
            }
            for entry in filter(None, map(self.find_post, ids))
        ]
        return self._list(request, "video", items)

    def comment_threads(self, request):
        if not (entry := self.find_post(request.query["videoId"])):
            return _error(404, "videoNotFound", "The video could not be found.")

        def thread(top):
            return {
                "id": str(top.number),
                "snippet": {"topLevelComment": _comment(top), "totalReplyCount": len(top.replies)},
                "replies": {"comments": [_comment(reply, top) for reply in top.replies[:5]]},
            }

        return self._listing(request, "commentThread", entry.replies, thread, 20, 100)

    def comments(self, request):
        tops = (top for each in self.accounts for entry in each.posts for top in entry.replies)
        top = next(top for top in tops if str(top.number) == request.query["parentId"])
        return self._listing(request, "comment", top.replies, lambda r: _comment(r, top), 20, 100)

    def _listing(self, request, kind, items, view, default, most):
        size = self.size(request, "maxResults", default, most)
        try:
            shown, token = self.page(items, size, request.query.get("pageToken"))
        except LookupError:
            return _error(400, "invalidPageToken", "The page token is invalid.")
        return self._list(request, kind, [*map(view, shown)], token)

    def _list(self, request, kind, items, token=None):
        if "part" not in request.query:
            raise BadRequestError("part is required")
        parts = ["id", *request.query["part"].split(",")]
        items = [{part: item[part] for part in parts if part in item} for item in items]
        body = {"kind": f"youtube#{kind}ListResponse", "items": items, "nextPageToken": token}
        return answer({name: value for name, value in body.items() if value})


def _comment(reply, parent=None):
    snippet = {
        "textDisplay": reply.text,
        "authorChannelId": {"value": f"UC{reply.number:022d}"},
        "publishedAt": stamp(START),
        **({"parentId": str(parent.number)} if parent else {}),
    }
    return {"id": str(reply.number), "snippet": snippet}


def _error(status, reason, message):
    errors = [{"reason": reason, "message": message}]
    return answer({"error": {"code": status, "message": message, "errors": errors}}, status)
