"""The JSON that platforms and their tools export, turned into plain post records.

Numbers arrive as text. Exports are not trusted to have the documented types.
"""

import html
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from nextpoll.post_text import html_text
from warehouse.reading.records import Record, Reshape
from warehouse.reading.sources import read_text

_SNOWFLAKE_EPOCH_MS = 1_288_834_974_657
_V2_KEYS = {"edit_history_tweet_ids", "referenced_tweets", "public_metrics", "__twarc"}


def platform_records(path: Path) -> Reshape:
    owner = _archive_owner(path)

    def reshape(value: Record) -> Iterable[Record] | None:
        if "orderedItems" in value:
            return map(_activity, _objects(value["orderedItems"]))
        if "data" in value and _is_v2_page(value):
            users = _objects(_at(value, "includes", "users"))
            handles = {str(user.get("id")): user.get("username") for user in users}
            return (_v2_tweet(tweet, handles) for tweet in _objects(value["data"]))
        if _is_v2_tweet(value):
            return [_v2_tweet(value, {})]
        tweet = value["tweet"] if _at(value, "tweet", "id_str") else value
        if "id_str" in tweet and "created_at" in tweet:
            return [_v1_tweet(tweet, owner)]
        return None

    return reshape


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _objects(value: Any) -> list[Record]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, dict)]


def _archive_owner(path: Path) -> str | None:
    """Read an archive's author from the file beside it, since its tweets do not name one."""
    if ".js" not in (suffix.lower() for suffix in path.suffixes):
        return None
    account = path.with_name("account.js")
    found = re.search(r'"username"\s*:\s*"(\w+)"', read_text(account)) if account.exists() else None
    return found[1] if found else "twitter-archive"


def _tweet(post_id: Any, handle: Any, author_id: Any, text: Any, **others: Any) -> Record:
    return {
        "feed_id": handle or author_id,
        "author": handle or author_id,
        "author_id": author_id,
        "post_id": post_id,
        "text": html.unescape(text) if isinstance(text, str) else None,
        "url": f"https://x.com/i/status/{post_id}",
        "platform": "x",
        **others,
    }


def _v1_tweet(tweet: Record, owner: str | None) -> Record:
    return _tweet(
        tweet["id_str"],
        _at(tweet, "user", "screen_name") or tweet.get("screen_name") or owner,
        _at(tweet, "user", "id_str"),
        _at(tweet, "extended_tweet", "full_text") or tweet.get("full_text") or tweet.get("text"),
        published_at=tweet.get("created_at"),
        reply_to=tweet.get("in_reply_to_status_id_str"),
        repost_of=_at(tweet, "retweeted_status", "id_str"),
    )


def _is_v2_tweet(value: Record) -> bool:
    if "id" not in value or "text" not in value:
        return False
    return not _V2_KEYS.isdisjoint(value) or (
        value.keys() >= {"author_id", "created_at"} and not value.keys() & {"feed", "feed_id"}
    )


def _is_v2_page(value: Record) -> bool:
    marked = "includes" in value or "__twarc" in value or _at(value, "meta", "result_count")
    return bool(marked) or any(map(_is_v2_tweet, _objects(value["data"])[:1]))


def _v2_tweet(tweet: Record, handles: dict[str, Any]) -> Record:
    referenced = {str(r.get("type")): r.get("id") for r in _objects(tweet.get("referenced_tweets"))}
    author_id = tweet.get("author_id")
    return _tweet(
        tweet.get("id"),
        _at(tweet, "author", "username") or tweet.get("username") or handles.get(str(author_id)),
        author_id,
        _at(tweet, "note_tweet", "text") or tweet.get("text"),
        published_at=tweet.get("created_at") or _snowflake_time(str(tweet.get("id"))),
        reply_to=referenced.get("replied_to"),
        repost_of=referenced.get("retweeted"),
    )


def _snowflake_time(tweet_id: str) -> str | None:
    """Read the time that ids contain since late 2010. The API sends it only if asked to."""
    if not re.fullmatch(r"[0-9]{15,20}", tweet_id):
        return None
    return str((int(tweet_id) >> 22) + _SNOWFLAKE_EPOCH_MS)


def _activity(activity: Record) -> Record:
    """Read a post or a boost of an ActivityPub outbox."""
    actor = _at(activity, "actor", "id") or activity.get("actor")
    local = re.fullmatch(r"https?://([^/]+)/(?:users/|@)([^/]+)", str(actor))
    host, account = (local[1], f"{local[2]}@{local[1]}") if local else (None, actor)

    def status_id(uri: Any) -> Any:
        # On its own server a status goes by its number, as in the API.
        found = re.fullmatch(r"https?://([^/]+)/.*/statuses/(\w+)(?:/activity)?", str(uri))
        return found[2] if found and found[1] == host else uri

    target = activity.get("object")
    boost = activity.get("type") == "Announce"
    note = target if isinstance(target, dict) and not boost else {}
    content = note.get("content")
    return {
        "feed_id": account,
        "author": account,
        "post_id": status_id(note.get("id") or activity.get("id")),
        "published_at": note.get("published") or activity.get("published"),
        "title": note.get("summary"),
        "text": html_text(content) if isinstance(content, str) else None,
        "url": note.get("url"),
        "reply_to": status_id(note.get("inReplyTo")),
        "repost_of": status_id(_at(target, "id") or target) if boost else None,
        "platform": "mastodon",
    }
