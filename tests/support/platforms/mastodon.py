import html
import re

from tests.support.platforms.base import (
    START,
    Account,
    BadRequestError,
    Double,
    Entry,
    answer,
    flattened,
    stamp,
)

_PAGING = ("max_id", "min_id", "since_id")
_NOT_FOUND = {"error": "Record not found"}


class MastodonDouble(Double):
    platform = "mastodon"
    routes = (
        ("/api/v2/search", "search", "q type limit offset"),
        ("/api/v1/accounts", "several", "id[]"),
        ("/api/v1/accounts/lookup", "lookup", "acct"),
        (r"/api/v1/accounts/(\d+)", "profile", ""),
        (r"/api/v1/accounts/(\d+)/statuses", "statuses", "limit max_id min_id since_id"),
        (r"/api/v1/statuses/(\d+)/context", "context", ""),
        (r"/api/v1/statuses/(\d+)/reblogged_by", "reblogged_by", "limit max_id"),
    )
    default_limits = {"requests": (300, 300), "paging": (300, 900)}  # noqa: RUF012
    token = None
    has_user = False
    version = (4, 3)

    def require_token(self, token="mastodon-secret-3f9a", of_user=True):
        self.token, self.has_user = token, of_user
        self.environment = {f"NEXTPOLL_MASTODON_TOKEN_{re.sub('[.:]', '_', self.host)}": token}

    def buckets(self, route, request):
        return ["requests", *["paging"] * any(name in request.query for name in _PAGING)]

    def unauthorised(self, route, request):
        if self.token and request.headers["Authorization"] != f"Bearer {self.token}":
            return answer({"error": "The access token is invalid"}, 401)
        return None

    def usage_headers(self, usage):
        return {
            "X-RateLimit-Limit": usage.allowed,
            "X-RateLimit-Remaining": max(0, usage.remaining),
            "X-RateLimit-Reset": stamp(usage.reset_at, "%Y-%m-%dT%H:%M:%S.%fZ"),
        }

    def throttled(self, route, usage):
        return answer({"error": "Too many requests"}, 429)

    def bad_request(self, message):
        return answer({"error": message}, 400)

    def search(self, request):
        if "offset" in request.query and not self.token:
            raise BadRequestError("offset needs a user token")
        if "offset" in request.query and not self.has_user:
            return answer({"error": "Search queries pagination is not supported"}, 401)
        start = int(request.query.get("offset", 0))
        found = self.matching(request.query["q"])[start:][: self.size(request, "limit", 20, 40)]
        found = found if self.has_user or len(request.query["q"]) >= 3 else []
        return answer({"accounts": [*map(self._account, found)], "statuses": [], "hashtags": []})

    def lookup(self, request):
        return self.profile(request, self.source(self.find(request.query["acct"], self.handle)))

    def profile(self, request, account_id):
        found = self.find(account_id)
        return answer(_NOT_FOUND, 404) if found.state == "gone" else answer(self._account(found))

    def several(self, request):
        if self.version < (4, 3):
            return answer({"error": "Not Found"}, 404)
        return answer([*map(self._account, self.find_all(request.values("id[]"), 40))])

    def statuses(self, request, account_id):
        found, query = self.find(account_id), request.query
        if found.state == "gone":
            return answer(_NOT_FOUND, 404)
        above = int(query.get("min_id") or query.get("since_id") or 0)
        entries = [
            entry
            for entry in found.newest_first
            if above < entry.number < int(query.get("max_id", 2**63)) and found.state != "suspended"
        ]
        size = min(self.size(request, "limit", 20, 40), self.page_cap)
        shown = entries[-size:] if "min_id" in query else entries[:size]
        links = {"prev": f"min_id={shown[0].number}"} if shown else {}
        if len(shown) == size:
            links = {"next": f"max_id={shown[-1].number}", **links}
        if shown and self._empty_page and "min_id" not in query:
            links, shown = {"next": f"max_id={shown[0].number + 1}"}, []
        return self._linked(request, [self._status(found, entry) for entry in shown], links)

    def context(self, request, status_id):
        if not (entry := self.find_post(status_id)):
            return answer(_NOT_FOUND, 404)
        descendants = [
            self._status(Account(reply.number, "guest"), Entry(reply.number, entry.at, reply.text))
            | {"in_reply_to_id": str((parent or entry).number)}
            for reply, parent in flattened(entry.replies)
        ]
        return answer({"ancestors": [], "descendants": descendants[: 4096 if self.token else 60]})

    def reblogged_by(self, request, status_id):
        if not (entry := self.find_post(status_id)):
            return answer(_NOT_FOUND, 404)
        # The cursor is the id of a boost, which the body does not show.
        size, cursor = self.size(request, "limit", 40, 80), request.query.get("max_id")
        numbers, cursor = self.page(entry.reposters, size, cursor, key=lambda n: n + 500)
        accounts = [self._account(Account(number, f"fan{number}")) for number in numbers]
        return self._linked(request, accounts, {"next": f"max_id={cursor}"} if cursor else {})

    def _linked(self, request, body, links):
        parts = [f'<{self.url}{request.path}?{q}>; rel="{rel}"' for rel, q in links.items()]
        return answer(body, headers={"Link": ", ".join(parts)} if parts else {})

    def _account(self, account):
        return {
            "id": str(account.number),
            "username": account.name,
            "acct": account.name,
            "display_name": account.name.title(),
            "locked": account.state == "protected",
            "created_at": stamp(START),
            "note": f"<p>{account.about}</p>",
            "url": f"{self.url}/@{account.name}",
            "followers_count": 7,
            "statuses_count": len(self.probed_posts(account)),
            **({"suspended": True} if account.state == "suspended" else {}),
            **({"moved": self._account(account.moved_to)} if account.moved_to else {}),
        }

    def _status(self, account, entry):
        original = entry.repost_of and self._status(Account(1, "other"), entry.repost_of)
        return {
            "id": str(entry.number),
            "created_at": stamp(entry.at),
            "in_reply_to_id": None,
            "spoiler_text": "",
            "visibility": "public",
            "uri": f"{self.url}/users/{account.name}/statuses/{entry.number}",
            "url": None if original else f"{self.url}/@{account.name}/{entry.number}",
            "replies_count": len(entry.replies),
            "reblogs_count": len(entry.reposters),
            "favourites_count": entry.likes,
            "content": "" if original else f"<p>{html.escape(entry.text)}</p>",
            "reblog": original,
            "account": self._account(account),
            **entry.extra,
        }
