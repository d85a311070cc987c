import html
import re
from datetime import datetime

from nextpoll.times import WEEK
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

_APP_TOKEN, _USER_TOKEN = "x-app-secret%2B77aa", "x-user-secret-19be"
_POSTS = "tweet.fields post.fields expansions max_results"
_PROBLEMS = {
    "gone": ("resource-not-found", "Not Found Error"),
    "suspended": ("resource-not-found", "Forbidden"),
    "protected": ("not-authorized-for-resource", "Authorization Error"),
}


class XDouble(Double):
    """It answers in the spelling that it is asked in, and adds up what it bills in ``dollars``."""

    platform = "x"
    routes = (
        ("/2/users/search", "search", "query user.fields max_results next_token"),
        (r"/2/users/by/username/(\w+)", "by_username", "user.fields"),
        (r"/2/users/(\d+)", "by_id", "user.fields"),
        (r"/2/users/(\d+)/tweets", "timeline", f"{_POSTS} pagination_token since_id"),
        ("/2/tweets/search/recent", "recent", f"{_POSTS} query next_token start_time"),
        (
            r"/2/tweets/(\d+)/retweeted_by",
            "retweeted_by",
            "user.fields max_results pagination_token",
        ),
        (r"/2/tweets/(\d+)/quote_tweets", "quotes", f"{_POSTS} pagination_token"),
    )
    default_limits = {  # noqa: RUF012
        "search": (900, 900),
        "by_username": (300, 900),
        "by_id": (300, 900),
        "timeline": (10_000, 900),
        "recent": (450, 900),
        "retweeted_by": (75, 900),
        "quotes": (75, 900),
    }

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.environment = {
            "NEXTPOLL_X_BEARER_TOKEN": _APP_TOKEN,
            "NEXTPOLL_X_USER_TOKEN": _USER_TOKEN,
        }
        self.dollars = 0

    def buckets(self, route, request):
        return [route]

    def unauthorised(self, route, request):
        token = _USER_TOKEN if route == "search" else _APP_TOKEN
        if request.headers["Authorization"] != f"Bearer {token}":
            return answer({"title": "Unauthorized", "type": "about:blank", "status": 401}, 401)
        return None

    def usage_headers(self, usage):
        return {
            "x-rate-limit-limit": usage.allowed,
            "x-rate-limit-remaining": max(0, usage.remaining),
            "x-rate-limit-reset": int(usage.reset_at),
        }

    def throttled(self, route, usage):
        return answer(_problem("rate-limit-exceeded", "Too Many Requests"), 429)

    def bad_request(self, message):
        return answer({"errors": [{"message": message}], **_problem("invalid-request", "Bad")}, 400)

    def search(self, request):
        if not re.fullmatch(r"[A-Za-z0-9_' ]{1,50}", request.query["query"]):
            raise BadRequestError("query has characters that are not allowed")
        found = self.matching(request.query["query"])
        return self._listing(request, found, self._user, "next_token", 1, 1000)

    def by_username(self, request, name):
        return self.by_id(request, self.source(self.find(name, self.handle)))

    def by_id(self, request, user_id):
        found = self.find(user_id)
        if found.state in ("gone", "suspended"):
            return answer({"errors": [_problem(*_PROBLEMS[found.state])]})
        return answer({"data": self._user(request, found)})

    def timeline(self, request, user_id):
        found = self.find(user_id)
        if found.state != "active":
            return answer({"errors": [_problem(*_PROBLEMS[found.state])]})
        since = int(request.query.get("since_id", 0))
        entries = [entry for entry in found.newest_first[:3200] if entry.number > since]
        return self._listing(request, entries, self._post, "pagination_token", 5)

    def recent(self, request):
        if request.query["query"].startswith("from:"):
            return self._by_authors(request)
        entry = self.find_post(request.query["query"].removeprefix("conversation_id:"))
        parents = {reply.number: parent or entry for reply, parent in flattened(entry.replies)}
        replies = [Entry(r.number, entry.at, r.text) for r, _ in flattened(entry.replies)]

        def view(request, reply):
            return self._post(request, reply, ("replied_to", parents[reply.number]))

        return self._listing(request, replies[::-1], view, "next_token", 10)

    def _by_authors(self, request):
        query, now = request.query["query"], self.clock()
        if len(query) > 512 or not re.fullmatch(r"from:\d+( OR from:\d+)*", query):
            raise BadRequestError("the query is too long, or malformed")
        start = datetime.fromisoformat(request.query["start_time"]).timestamp()
        if not now - WEEK <= start <= now - 10:
            raise BadRequestError("start_time must be from seven days to ten seconds ago")
        entries = [
            entry
            for author in self.find_all(re.findall(r"\d+", query), 512)
            for entry in self.probed_posts(author)
            if author.state == "active" and start <= entry.at < now - 30
        ]
        entries.sort(key=lambda entry: (-entry.at, -entry.number))
        return self._listing(request, entries, self._post, "next_token", 10)

    def retweeted_by(self, request, post_id):
        fans = [Account(number, f"fan{number}") for number in self.find_post(post_id).reposters]
        return self._listing(request, fans, self._user, "pagination_token", 1)

    def quotes(self, request, post_id):
        return self._listing(request, [], self._post, "pagination_token", 10)

    def _listing(self, request, items, view, cursor_name, least, most=100):
        size = self.size(request, "max_results", 10, most, least)
        try:
            shown, token = self.page(items, size, request.query.get(cursor_name))
        except LookupError:
            return self.bad_request(f"The {cursor_name} is not valid")
        body = {"meta": {"next_token": token} if token else {}}
        if not request.path.endswith("/search"):
            body["meta"]["result_count"] = len(shown)
        if shown:
            body["data"] = [view(request, item) for item in shown]
        if shown and isinstance(shown[0], Entry):
            body["meta"]["newest_id"] = str(shown[0].number)
            originals = [entry.repost_of for entry in shown if entry.repost_of]
            if originals and "referenced" in request.query.get("expansions", ""):
                body["includes"] = {
                    f"{_word(request)}s": [self._post(request, o) for o in originals]
                }
        return answer(body)

    def _user(self, request, account):
        self.dollars += 0.010
        metrics = dict.fromkeys(("followers_count", "following_count", "listed_count"), 7)
        optional = {
            "created_at": stamp(START),
            "description": account.about,
            "protected": account.state == "protected",
            "public_metrics": metrics | {"post_count": len(account.posts)},
        }
        user = {"id": str(account.number), "name": account.name.title(), "username": account.name}
        return user | _asked(optional, request.query.get("user.fields", ""))

    def _post(self, request, entry, reference=None):
        self.dollars += 0.005
        word, text = _word(request), html.escape(entry.text, quote=False)
        metrics = {
            **dict.fromkeys(("quote_count", "bookmark_count", "impression_count"), 0),
            "retweet_count" if word == "tweet" else "repost_count": len(entry.reposters),
            "reply_count": len(entry.replies),
            "like_count": entry.likes,
        }
        optional = {
            "created_at": stamp(entry.at),
            "author_id": str(entry.number // 1_000_000),
            "public_metrics": metrics,
        }
        if entry.repost_of:
            reference, text = (
                ("retweeted", entry.repost_of),
                f"RT @other: {entry.repost_of.text[:5]}",
            )
        if reference:
            optional[f"referenced_{word}s"] = [
                {"type": reference[0], "id": str(reference[1].number)}
            ]
        if len(text) > 280:
            optional[f"note_{word}"] = {"text": text}
        post = {"id": str(entry.number), "text": text[:280]}
        asked = f"{request.query.get(f'{word}.fields')},{request.query.get('expansions')}"
        return post | {f"edit_history_{word}_ids": [post["id"]]} | _asked(optional, asked)


def _word(request):
    return "post" if "post.fields" in request.query else "tweet"


def _asked(fields, names):
    return {name: value for name, value in fields.items() if name in names.split(",")}


def _problem(kind, title):
    return {
        "type": f"https://api.x.com/2/problems/{kind}",
        "title": title,
        "detail": title,
        "resource_type": "user",
    }
