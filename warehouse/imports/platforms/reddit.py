"""Reddit's submissions and comments, as Pushshift and Arctic Shift dump them."""

import html

from warehouse.imports.platforms.fields import NOT_PUBLIC, Records, text_at
from warehouse.reading.records import Record

# Older dumps do not name the kind of subreddit.
_READ_BY_ALL = ("", "public", "restricted", "user", "archived")
_ERASED = ("[deleted]", "[removed]")


def records(value: Record) -> Records:
    if not ("subreddit" in value and "created_utc" in value and "id" in value):
        return None
    if "feed_id" in value or "feed" in value:
        return None
    if text_at(value, "subreddit_type") not in _READ_BY_ALL:
        return [NOT_PUBLIC]
    permalink = text_at(value, "permalink")
    return [
        {
            "feed_id": value["subreddit"],
            "post_id": value["id"],
            "published_at": value["created_utc"],
            "title": _said(value, "title"),
            "text": _said(value, "selftext") or _said(value, "body") or _said(value, "text"),
            "url": f"https://www.reddit.com{permalink}"
            if permalink[:1] == "/"
            else value.get("url"),
            "author": _said(value, "author"),
            "reply_to": _bare_id(text_at(value, "parent_id")),
            "repost_of": _bare_id(text_at(value, "crosspost_parent")),
            "platform": "reddit",
        }
    ]


def _said(value: Record, key: str) -> str | None:
    text = text_at(value, key)
    return None if text in _ERASED else html.unescape(text)


def _bare_id(name: str) -> str:
    """Take away the prefix that tells a comment (``t1_``) from a submission (``t3_``)."""
    return name.rpartition("_")[2]
