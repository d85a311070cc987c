"""The download of an Instagram account's information, as JSON."""

import re
from functools import cached_property

from warehouse.imports.platforms.fields import (
    NOT_PUBLIC,
    ExportedFile,
    Records,
    at,
    meta_text,
    objects,
)
from warehouse.reading.records import Record

POST_FILES = re.compile(r"(posts_\d+|reels)\.json")

# Stories may be for close friends, and what is archived or deleted has been taken back.
_NOT_PUBLIC_LISTS = ("ig_stories", "ig_archived_post_media", "ig_recently_deleted_media")
_PROFILES = [
    f"{folder}/personal_information.json"
    for folder in ("personal_information/personal_information", "personal_information")
]


class InstagramDownload:
    def __init__(self, export: ExportedFile) -> None:
        self._export = export

    def records(self, value: Record) -> Records:
        if hidden := [each for name in _NOT_PUBLIC_LISTS for each in objects(value.get(name))]:
            return [NOT_PUBLIC for _ in hidden]
        media = objects(value.get("media"))
        if not (media and media[0].keys() >= {"uri", "creation_timestamp"}):
            return None
        if meta_text(self._profile, "Private Account", "value").lower() == "true":
            return [NOT_PUBLIC]
        if not self._profile:
            self._export.warn_once("nothing says whether the account is public, so all are taken.")
        # A post of several pictures has a time and a caption of its own.
        return [
            {
                "feed_id": meta_text(self._profile, "Username", "value") or "instagram-download",
                "published_at": value.get("creation_timestamp") or media[0]["creation_timestamp"],
                "text": meta_text(value, "title") or meta_text(media[0], "title"),
                "platform": "instagram",
            }
        ]

    @cached_property
    def _profile(self) -> Record | None:
        users = objects(at(self._export.above(*_PROFILES), "profile_user"))
        return next(iter(objects(users[0].get("string_map_data"))), None) if users else None
