"""What the browser extension Zeeschuimer captures of X, TikTok and Instagram.

It sees whatever its user may see, which includes accounts that are closed to others.
"""

from typing import Any

from warehouse.imports.platforms.fields import NOT_PUBLIC, Records, at, objects, text_at
from warehouse.imports.platforms.x import post_record
from warehouse.reading.records import Record

_INSTAGRAM_EPOCH_MS = 1_314_220_021_721


def records(value: Record) -> Records:
    if not ("source_platform" in value and "timestamp_collected" in value):
        return None
    platform, data = text_at(value, "source_platform"), value.get("data")
    reader = _READERS.get(platform)
    if reader is None or not isinstance(data, dict):
        return [f"Zeeschuimer's records of {platform[:40]!r} are not read"]
    return [reader(data)]


def _x(data: Record) -> Record | str:
    post = _unwrapped(data)
    user = at(post, "core", "user_results", "result") or {"legacy": at(post, "user")}
    is_protected = at(user, "legacy", "protected") or at(user, "privacy", "protected")
    if is_protected or at(post, "trusted_friends_info_result") or at(post, "exclusivityInfo"):
        return NOT_PUBLIC
    fields = at(post, "legacy")
    return post_record(
        at(post, "rest_id") or at(fields, "id_str"),
        at(user, "core", "screen_name") or at(user, "legacy", "screen_name"),
        at(fields, "user_id_str"),
        at(post, "note_tweet", "note_tweet_results", "result", "text") or at(fields, "full_text"),
        published_at=at(fields, "created_at"),
        reply_to=at(fields, "in_reply_to_status_id_str"),
        repost_of=at(_unwrapped(at(fields, "retweeted_status_result", "result")), "rest_id"),
    )


def _unwrapped(post: Any) -> Any:
    return at(post, "tweet") or post


def _tiktok(data: Record) -> Record | str:
    flags = (at(data, name) for name in ("privateItem", "secret", "forFriend"))
    if any(flags) or at(data, "author", "privateAccount"):
        return NOT_PUBLIC
    handle = text_at(data, "author", "uniqueId") or text_at(data, "author")
    return {
        "feed_id": handle,
        "author": handle,
        "post_id": data.get("id"),
        "published_at": data.get("createTime"),
        "text": data.get("desc"),
        "url": f"https://www.tiktok.com/@{handle}/video/{text_at(data, 'id')}",
        "platform": "tiktok",
    }


def _instagram(data: Record) -> Record | str:
    people = objects([data.get("user"), data.get("owner")])
    if any(each.get("is_private") for each in people) or data.get("audience"):
        return NOT_PUBLIC
    if data.get("product_type") == "ad":
        return "it is an advertisement"
    names = (text_at(each, key) for key in ("username", "id", "pk") for each in people)
    handle = next(filter(None, names), None)
    code = text_at(data, "code") or text_at(data, "shortcode")
    captions = objects(at(data, "edge_media_to_caption", "edges"))
    time = data.get("taken_at") or data.get("taken_at_timestamp")
    return {
        "feed_id": handle,
        "author": handle,
        "post_id": code or data.get("id"),
        "published_at": time or _time_in(text_at(data, "pk")),
        "text": at(data, "caption", "text") or (captions and at(captions[0], "node", "text")),
        "url": code and f"https://www.instagram.com/p/{code}/",
        "platform": "instagram",
    }


def _time_in(post_number: str) -> str | None:
    """Read the time in a post's number, since the records of a grid of pictures have no other."""
    is_number = post_number.isascii() and post_number.isdigit() and len(post_number) < 21
    return str((int(post_number) >> 23) + _INSTAGRAM_EPOCH_MS) if is_number else None


_READERS = {"twitter.com": _x, "x.com": _x, "tiktok.com": _tiktok, "instagram.com": _instagram}
