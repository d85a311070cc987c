from tests.support.platforms.base import START, Account, Double, Entry, answer, stamp

_CID = "bafyreidfayvfuwqa7qlnopdjiqrxzs6blmoeu4rujcjtnci5beludirz2a"
_FEED = "/xrpc/app.bsky.feed."
_ERRORS = {"gone": "InvalidRequest", "suspended": "AccountTakedown"}


class BlueskyDouble(Double):
    platform = "bluesky"
    routes = (
        ("/xrpc/app.bsky.actor.searchActors", "search", "q limit cursor"),
        ("/xrpc/app.bsky.actor.getProfile", "profile", "actor"),
        ("/xrpc/app.bsky.actor.getProfiles", "profiles", "actors"),
        (f"{_FEED}getAuthorFeed", "author_feed", "actor limit cursor"),
        (f"{_FEED}getPostThread", "thread", "uri depth parentHeight"),
        (f"{_FEED}getRepostedBy", "reposted_by", "uri limit cursor"),
        (f"{_FEED}getQuotes", "quotes", "uri limit cursor"),
    )
    default_limits = {"requests": (3000, 300)}  # noqa: RUF012

    def source(self, account):
        return f"did:plc:{account.number:024d}"

    def handle(self, account):
        return f"{account.name}.test"

    def post_id(self, entry):
        collection = "repost" if entry.repost_of else "post"
        did = self.source(Account(entry.number // 1_000_000, ""))
        return f"at://{did}/app.bsky.feed.{collection}/{entry.number}"

    def usage_headers(self, usage):
        return {
            "RateLimit-Limit": usage.allowed,
            "RateLimit-Remaining": max(0, usage.remaining),
            "RateLimit-Reset": int(usage.reset_at),
            "RateLimit-Policy": "{};w={}".format(*self.limits["requests"]),
        }

    def throttled(self, route, usage):
        return answer({"error": "RateLimitExceeded", "message": "Rate Limit Exceeded"}, 429)

    def bad_request(self, message, error="InvalidRequest"):
        return answer({"error": error, "message": message}, 400)

    def search(self, request):
        return self._listing(request, "actors", self.matching(request.query["q"]), self._actor, 25)

    def profile(self, request):
        found = self._find(request)
        if found.state in _ERRORS:
            return self.bad_request("Profile not found", _ERRORS[found.state])
        return answer(self._detailed(found))

    def profiles(self, request):
        found = self.find_all(request.values("actors"), 25)
        return answer({"profiles": [self._detailed(a) for a in found if a.state not in _ERRORS]})

    def author_feed(self, request):
        found = self._find(request)
        if found.state in _ERRORS:
            return self.bad_request("Profile not found")
        by_time = sorted(found.newest_first, key=lambda entry: -entry.at)
        return self._listing(request, "feed", by_time, lambda entry: self._item(found, entry))

    def thread(self, request):
        if not (entry := self.find_post(request.query["uri"])):
            return self.bad_request("Post not found", "NotFound")
        return answer(
            {"thread": self._thread(entry, entry.at, self.size(request, "depth", 6, 1000))}
        )

    def reposted_by(self, request):
        uri = request.query["uri"]
        fans = [Account(number, f"fan{number}") for number in self.find_post(uri).reposters]
        return self._listing(request, "repostedBy", fans, self._actor, uri=uri)

    def quotes(self, request):
        return self._listing(request, "posts", [], None, uri=request.query["uri"])

    def _find(self, request):
        actor = request.query["actor"]
        return self.find(actor, self.source if actor.startswith("did:") else self.handle)

    def _listing(self, request, name, items, view, default=50, **more):
        size = self.size(request, "limit", default, 100)
        try:
            shown, cursor = self.page(items, size, request.query.get("cursor"))
        except LookupError:
            return self.bad_request("Malformed cursor")
        return answer({name: [*map(view, shown)], **more, **({"cursor": cursor} if cursor else {})})

    def _actor(self, account):
        did = self.source(account)
        label = {"src": did, "uri": did, "val": "!no-unauthenticated", "cts": stamp(START)}
        return {
            "did": did,
            "handle": self.handle(account),
            "displayName": account.name.title(),
            "description": account.about,
            "labels": [label] if account.state == "protected" else [],
            "createdAt": stamp(START),
        }

    def _detailed(self, account):
        count = sum(not entry.repost_of for entry in self.probed_posts(account))
        return self._actor(account) | {"followersCount": 7, "postsCount": count}

    def _post(self, account, entry):
        return {
            "uri": self.post_id(entry),
            "cid": _CID,
            "author": self._actor(account),
            "record": {
                "$type": "app.bsky.feed.post",
                "text": entry.text,
                "createdAt": stamp(entry.at),
            },
            "replyCount": len(entry.replies),
            "repostCount": len(entry.reposters),
            "likeCount": entry.likes,
            "quoteCount": 0,
            "indexedAt": stamp(entry.at),
        }

    def _item(self, account, entry):
        if not entry.repost_of:
            return {"post": self._post(account, entry)}
        reason = {
            "$type": "app.bsky.feed.defs#reasonRepost",
            "by": self._actor(account),
            "uri": self.post_id(entry),
            "indexedAt": stamp(entry.at),
        }
        return {"post": self._post(Account(1, "other"), entry.repost_of), "reason": reason}

    def _thread(self, node, at, depth):
        entry = Entry(node.number, at, node.text)
        deleted = {
            "$type": "app.bsky.feed.defs#notFoundPost",
            "uri": self.post_id(Entry(0, at)),
            "notFound": True,
        }
        replies = [self._thread(reply, at, depth - 1) for reply in node.replies if depth]
        return {
            "$type": "app.bsky.feed.defs#threadViewPost",
            "post": self._post(Account(node.number, "guest"), entry),
            **({"replies": [deleted, *replies]} if depth else {}),
        }
