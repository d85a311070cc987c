"""Posts of X's APIs v1.1 and v2, as they come or as twarc saves them."""

import html
import re
from typing import Any

import polars as pl

from warehouse.imports.platforms.fields import NOT_PUBLIC, Records, at, objects, text_at
from warehouse.reading.records import Record

AN_ACCOUNT = "it describes an account, not a post"

_SNOWFLAKE_EPOCH_MS = 1_288_834_974_657
_V2_KEYS = {
    *("edit_history_tweet_ids", "edit_history_post_ids", "referenced_tweets", "referenced_posts"),
    *("public_metrics", "__twarc"),
}
_TWARC_ESCAPES = {"\\n": "\n", "\\r": "", "&amp;": "&", "&lt;": "<", "&gt;": ">"}


def records(value: Record) -> Records:
    if "data" in value and _is_v2_page(value):
        users = {str(user.get("id")): user for user in objects(at(value, "includes", "users"))}
        return (_v2_post(post, users) for post in objects(value["data"]))
    if _is_v2_post(value) or _is_v2_account(value):
        return [_v2_post(value, {})]
    post = value["tweet"] if at(value, "tweet", "id_str") else value
    return [v1_post(post)] if "id_str" in post and "created_at" in post else None


def twarc_text(text: pl.Expr) -> pl.Expr:
    """Undo the escapes that twarc's CSV leaves in a text."""
    return text.str.replace_many(_TWARC_ESCAPES)


def post_record(post_id: Any, handle: Any, author_id: Any, text: Any, **others: Any) -> Record:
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


def v1_post(post: Record, owner: str | None = None) -> Record | str:
    if "followers_count" in post and not post.keys() & {"text", "full_text"}:
        return AN_ACCOUNT
    if at(post, "user", "protected") is True:
        return NOT_PUBLIC
    return post_record(
        post.get("id_str"),
        at(post, "user", "screen_name") or post.get("screen_name") or owner,
        at(post, "user", "id_str"),
        at(post, "extended_tweet", "full_text") or post.get("full_text") or post.get("text"),
        published_at=post.get("created_at"),
        reply_to=post.get("in_reply_to_status_id_str"),
        repost_of=at(post, "retweeted_status", "id_str"),
    )


def _is_v2_post(value: Record) -> bool:
    if "id" not in value or "text" not in value:
        return False
    return not _V2_KEYS.isdisjoint(value) or (
        value.keys() >= {"author_id", "created_at"} and not value.keys() & {"feed", "feed_id"}
    )


def _is_v2_account(value: Record) -> bool:
    has_marks = at(value, "public_metrics", "followers_count") or "__twarc" in value
    return "username" in value and "text" not in value and bool(has_marks or "protected" in value)


def _is_v2_page(value: Record) -> bool:
    marked = "includes" in value or "__twarc" in value or at(value, "meta", "result_count")
    first = objects(value["data"])[:1]
    return bool(marked) or any(_is_v2_post(each) or _is_v2_account(each) for each in first)


def _v2_post(post: Record, users: dict[str, Record]) -> Record | str:
    if "username" in post and "text" not in post:
        return AN_ACCOUNT
    author = post.get("author") or users.get(text_at(post, "author_id"))
    if at(author, "protected") is True:
        return NOT_PUBLIC
    references = objects(post.get("referenced_tweets") or post.get("referenced_posts"))
    referenced = {text_at(each, "type"): each.get("id") for each in references}
    return post_record(
        post.get("id"),
        at(author, "username") or post.get("username"),
        post.get("author_id"),
        at(post, "note_tweet", "text") or at(post, "note_post", "text") or post.get("text"),
        published_at=post.get("created_at") or _snowflake_time(text_at(post, "id")),
        reply_to=referenced.get("replied_to"),
        repost_of=referenced.get("retweeted") or referenced.get("reposted"),
    )


def _snowflake_time(post_id: str) -> str | None:
    """Read the time that ids contain since late 2010. The API sends it only if asked to."""
    if not re.fullmatch(r"[0-9]{15,20}", post_id):
        return None
    return str((int(post_id) >> 22) + _SNOWFLAKE_EPOCH_MS)
