import hmac
import json
import math
import re
from urllib.parse import urlencode

from tests.support.platforms.base import Account, Double, answer, flattened, stamp

_TOKEN, _APP_SECRET = "facebook-secret|52de", "facebook-app-secret-0c41"
_TIME = "%Y-%m-%dT%H:%M:%S+0000"


class FacebookDouble(Double):
    platform = "facebook"
    routes = (
        ("/v27.0/pages/search", "search", "q limit after"),
        (r"/v27.0/([\w.]+)", "profile", ""),
        (r"/v27.0/(\d+)/posts", "posts", "limit after"),
        (r"/v27.0/(\d+_\d+)/comments", "comments", "limit after filter order"),
        (r"/v27.0/(\d+_\d+)/sharedposts", "sharedposts", "limit after"),
    )
    everywhere = "access_token appsecret_proof fields"
    default_limits = {"requests": (200, 3600)}  # noqa: RUF012
    most_items = 100  # Of a larger page, it says that the data are too much.
    proof = hmac.new(_APP_SECRET.encode(), _TOKEN.encode(), "sha256").hexdigest()

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.environment = {
            "NEXTPOLL_FACEBOOK_ACCESS_TOKEN": _TOKEN,
            "NEXTPOLL_FACEBOOK_APP_SECRET": _APP_SECRET,
        }

    def post_id(self, entry):
        return f"{entry.number // 1_000_000}_{entry.number}"

    def unauthorised(self, route, request):
        if (token := request.query.get("access_token")) != _TOKEN:
            return _error(190, f"Malformed access token {token}")
        if request.query.get("appsecret_proof") != self.proof:
            return _error(100, "Invalid appsecret_proof provided in the API argument")
        return None

    def usage_headers(self, usage):
        percent = math.ceil(100 * (usage.allowed - usage.remaining) / usage.allowed)
        return {"X-App-Usage": json.dumps({"call_count": percent, "total_time": 1})}

    def throttled(self, route, usage):
        return _error(4, "Application request limit reached", 403, is_transient=True)

    def bad_request(self, message):
        return _error(100, message)

    def search(self, request):
        return self._listing(request, self.matching(request.query["q"]), _page)

    def profile(self, request, name):
        found = self.find(name, self.source if name.isdigit() else self.handle)
        return _missing(found) or answer(_asked(request, _page(found)))

    def posts(self, request, page_id):
        found = self.find(page_id)
        if found.state == "protected":
            return _error(10, "This endpoint requires Page Public Content Access")
        return _missing(found) or self._listing(request, found.newest_first, self._post)

    def comments(self, request, post_id):
        entry = self.find_post(post_id)
        depth = 2 if request.query.get("filter") == "stream" else 1
        parents = {reply.number: parent for reply, parent in flattened(entry.replies, depth=depth)}

        def view(reply):
            parent = parents[reply.number]
            comment = _item(reply.number, entry.at) | {"message": reply.text}
            return comment | ({"parent": {"id": str(parent.number)}} if parent else {})

        return self._listing(request, [r for r, _ in flattened(entry.replies, depth=depth)], view)

    def sharedposts(self, request, post_id):
        entry = self.find_post(post_id)
        fans = [Account(number, "") for number in entry.reposters]
        return self._listing(request, fans, lambda fan: _item(fan.number, entry.at))

    def _post(self, entry):
        return {
            "id": self.post_id(entry),
            "created_time": stamp(entry.at, _TIME),
            "message": (entry.repost_of or entry).text,
            "permalink_url": f"{self.url}/{self.post_id(entry)}",
            "reactions": {"data": [], "summary": {"total_count": entry.likes}},
            "comments": {"data": [], "summary": {"total_count": len(entry.replies)}},
            **({"shares": {"count": len(entry.reposters)}} if entry.reposters else {}),
            **({"parent_id": self.post_id(entry.repost_of)} if entry.repost_of else {}),
            **entry.extra,
        }

    def _listing(self, request, items, view):
        size = self.size(request, "limit", 25, 100)
        if size > self.most_items:
            return _error(1, "Please reduce the amount of data you're asking for, then retry", 500)
        try:
            shown, after = self.page(items, size, request.query.get("after"))
        except LookupError:
            return self.bad_request("The After Cursor specified is invalid")
        paging = {"cursors": {"after": after or "last"}}
        if after:
            paging["next"] = (
                f"{self.url}{request.path}?{urlencode(request.query | {'after': after})}"
            )
        return answer({"data": [_asked(request, view(item)) for item in shown], "paging": paging})


def _page(account):
    return {
        "id": str(account.number),
        "name": account.name.title(),
        "username": account.name,
        "about": account.about,
        "link": f"https://www.facebook.com/{account.name}",
        "followers_count": 7,
    }


def _item(number, at):
    return {"id": str(number), "created_time": stamp(at, _TIME), "from": {"id": f"9{number}"}}


def _asked(request, item):
    names = re.findall(r"(?:^|,)(\w+)", request.query.get("fields", "id"))
    return {name: value for name, value in item.items() if name in names}


def _missing(account):
    # The API does not tell a suspended Page from a deleted one.
    if account.state in ("gone", "suspended"):
        return _error(100, "Unsupported get request. Object does not exist", error_subcode=33)
    return None


def _error(code, message, status=400, **more):
    error = {"message": message, "type": "OAuthException", "code": code, **more}
    return answer({"error": error}, status)
