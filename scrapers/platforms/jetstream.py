"""Bluesky's Jetstream, in both of its versions. The address says which one a server speaks."""

import json
from collections.abc import Sequence
from urllib.parse import urlencode, urlsplit

from nextpoll.posts import Post
from scrapers.platforms.json_node import JsonNode
from scrapers.platforms.streams import Opening, Stream, StreamEvent

_POST, _REPOST = _COLLECTIONS = ("app.bsky.feed.post", "app.bsky.feed.repost")
# With more accounts than an address or a greeting can name, all accounts' events are asked for.
_MOST_IN_ADDRESS = 150
_MOST_IN_GREETING = 10_000
_MICROSECONDS = 1_000_000


class Jetstream(Stream):
    def opening(self, sources: Sequence[str], cursor: int | None) -> Opening:
        path = urlsplit(self.url).path.rstrip("/")
        url = self.url if path else f"{self.url.rstrip('/')}/subscribe"
        named = sources if len(sources) <= _MOST_IN_ADDRESS else ()
        query: dict[str, object]
        greeting = None
        if "/xrpc/" in path:
            query = {"collections": _COLLECTIONS, "dids": named}
        else:
            query = {"wantedCollections": _COLLECTIONS, "wantedDids": named}
            cursor = cursor and cursor - 1  # So that its event is repeated in any case.
            if _MOST_IN_ADDRESS < len(sources) <= _MOST_IN_GREETING:
                wanted = {"wantedCollections": _COLLECTIONS, "wantedDids": sources}
                greeting = json.dumps({"type": "options_update", "payload": wanted})
                query["requireHello"] = "true"
        if cursor is not None:
            query["cursor"] = cursor
        return Opening(f"{url}?{urlencode(query, doseq=True)}", greeting)

    def parse(self, message: str | bytes) -> StreamEvent:
        body = JsonNode.parse(message)
        if payload := body["payload"]:
            kind = (payload["$type"].text or "").rpartition("#")[2]
            cursor, did, commit = payload["seq"].count, payload["did"].text, payload
        else:
            kind = body["kind"].text or ""
            cursor, did, commit = body["time_us"].count, body["did"].text, body["commit"]
        collection, key = commit["collection"].text, commit["rkey"].text
        if not (did and key and collection in _COLLECTIONS):
            return StreamEvent(
                cursor, did, is_about_account=kind == "account", is_gap=kind == "info"
            )
        uri = f"at://{did}/{collection}/{key}"
        if commit["operation"].text == "delete":
            return StreamEvent(cursor, did, withdrawn=uri)
        read = _post if collection == _POST else _repost
        return StreamEvent(cursor, did, read(uri, commit["record"]) if commit["record"] else None)

    def cursor_at(self, time: int) -> int:
        return time * _MICROSECONDS


def _post(uri: str, record: JsonNode) -> Post:
    """An event lacks the author's handle, which the feed's next poll fills in."""
    return Post(
        post_id=uri,
        published_at=record["createdAt"].time,
        text=record["text"].text,
        url=_address(uri),
        reply_to=record["reply"]["parent"]["uri"].text,
    )


def _repost(uri: str, record: JsonNode) -> Post | None:
    if not (original := record["subject"]["uri"].text):
        return None
    return Post(uri, record["createdAt"].time, url=_address(original), repost_of=original)


def _address(uri: str) -> str:
    did, _, rest = uri.removeprefix("at://").partition("/")
    return f"https://bsky.app/profile/{did}/post/{rest.rpartition('/')[2]}"
