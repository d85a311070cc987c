"""An ActivityPub outbox, as in the archive that Mastodon gives an account's owner."""

import re
from typing import Any

from nextpoll.post_text import html_text
from warehouse.imports.platforms.fields import (
    NOT_PUBLIC,
    ExportedFile,
    Records,
    at,
    objects,
    text_at,
)
from warehouse.reading.records import Record

POST_FILES = re.compile(r"outbox\.json")

_EVERYBODY = ("https://www.w3.org/ns/activitystreams#Public", "as:Public", "Public")
# Since version 4.5, a new account's address has a number in place of its name.
_NAMED = re.compile(r"https?://([^/]+)/(?:users/|@)([^/]+)(?:/.*)?")
_STATUS = re.compile(r"(https?://[^/]+/).*/statuses/(\w+)(?:/activity)?")


def records(value: Record, export: ExportedFile) -> Records:
    if "orderedItems" not in value:
        return None
    activities = objects(value["orderedItems"])
    addresses = [
        *((text_at(each, "id"), text_at(each, "url")) for each in export.beside("actor.json")),
        *((_actor(each), text_at(each, "object", "url")) for each in activities if _is_own(each)),
        *((_actor(each), _actor(each)) for each in activities),
    ]
    named = ((actor, _NAMED.fullmatch(url)) for actor, url in addresses)
    accounts = {actor: f"{found[2]}@{found[1]}" for actor, found in named if found}
    return (_post(each, accounts.get(_actor(each), _actor(each))) for each in activities)


def _actor(activity: Record) -> str:
    return text_at(activity, "actor", "id") or text_at(activity, "actor")


def _is_own(activity: Record) -> bool:
    return activity.get("type") != "Announce"


def _is_public(item: Record) -> bool:
    """Tell whether it is addressed to everybody. An unlisted post is, in its ``cc``."""
    fields = (item.get(name) for name in ("to", "cc"))
    audience = [each for field in fields for each in (field if type(field) is list else [field])]
    return any(each in _EVERYBODY for each in audience) and not item.get("localOnly")


def _post(activity: Record, account: str) -> Record | str:
    def status_id(uri: Any) -> Any:
        # On its own server a status goes by its number, as in the API.
        found = _STATUS.fullmatch(str(uri))
        return found[2] if found and _actor(activity).startswith(found[1]) else uri

    target = activity.get("object")
    note = target if isinstance(target, dict) and _is_own(activity) else {}
    if not _is_public(note if note.keys() & {"to", "cc"} else activity):
        return NOT_PUBLIC
    return {
        "feed_id": account,
        "author": account,
        "post_id": status_id(note.get("id") or activity.get("id")),
        "published_at": note.get("published") or activity.get("published"),
        "title": note.get("summary"),
        "text": html_text(text_at(note, "content")),
        "url": note.get("url"),
        "reply_to": status_id(note.get("inReplyTo")),
        "repost_of": None if _is_own(activity) else status_id(at(target, "id") or target),
        "platform": "mastodon",
    }
