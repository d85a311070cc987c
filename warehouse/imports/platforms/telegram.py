"""Telegram Desktop's export as JSON, of one chat or of a whole account."""

import re
from collections import Counter
from collections.abc import Iterator

from warehouse.imports.platforms.fields import (
    NOT_PUBLIC,
    Records,
    at,
    objects,
    text_at,
    unnamed_original,
)
from warehouse.reading.records import Record

POST_FILES = re.compile(r"result\.json")

_PUBLIC = ("public_channel", "public_supergroup")
_CHAT = re.compile(r"\w+_(channel|supergroup|group|chat|messages|codes)|replies")


def records(value: Record) -> Records:
    if "messages" in value:
        first = objects(value["messages"])[:1]
        is_chat = _CHAT.fullmatch(text_at(value, "type")) or (first and "date_unixtime" in first[0])
        return _posts([value]) if is_chat else None
    chats = [chat for key in ("chats", "left_chats") for chat in objects(at(value, key, "list"))]
    return _posts(chats) if chats else None


def _posts(chats: list[Record]) -> Iterator[Record | str]:
    names = Counter(text_at(chat, "name") for chat in chats if chat.get("type") in _PUBLIC)
    for chat in chats:
        name = text_at(chat, "name")
        feed = name if name and names[name] == 1 else f"{name} {text_at(chat, 'id')}"
        for message in objects(chat.get("messages")):
            if chat.get("type") not in _PUBLIC:
                yield NOT_PUBLIC
            elif message.get("type") == "service":
                yield "it is a notice of Telegram's, not a post"
            else:
                yield _post(message, feed)


def _post(message: Record, feed: str) -> Record:
    written = message.get("text")
    parts = written if isinstance(written, list) else [written]
    text = "".join(text_at(part) or text_at(part, "text") for part in parts)
    text = text or text_at(message, "poll", "question")
    source = text_at(message, "forwarded_from")
    return {
        "feed_id": feed,
        "post_id": message.get("id"),
        # "date" is by the clock of the computer that made the export.
        "published_at": message.get("date_unixtime") or message.get("date"),
        "text": text,
        "author": message.get("author") or message.get("from"),
        "reply_to": None if "reply_to_peer_id" in message else message.get("reply_to_message_id"),
        "repost_of": unnamed_original(source, text) if source else None,
        "platform": "telegram",
    }
