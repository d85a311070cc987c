"""The download of a Facebook profile's or Page's information, as JSON."""

import re
from functools import cached_property

from warehouse.imports.platforms.fields import NOT_PUBLIC, ExportedFile, Records, meta_text, objects
from warehouse.reading.records import Record

POST_FILES = re.compile(r"(your_posts\w*|profile_posts_\d+)\.json")

_POST_KEYS = {"timestamp", "attachments", "data", "title", "tags"}
_PROFILES = [
    f"{folder}profile_information/profile_information.json"
    for folder in ("personal_information/", "")
]


class FacebookDownload:
    def __init__(self, export: ExportedFile) -> None:
        self._export = export

    def records(self, value: Record) -> Records:
        if "participants" in value and "messages" in value:  # Instagram's messages look the same.
            return [NOT_PUBLIC for _ in objects(value["messages"])]
        if "group_posts_v2" in value:
            return [NOT_PUBLIC for _ in objects(value["group_posts_v2"])]
        if not self._is_post(value):
            return None
        data = objects(value.get("data"))
        if any("comment" in each for each in data):
            return ["it is a comment, not a post"]
        attached = [
            each for one in objects(value.get("attachments")) for each in objects(one.get("data"))
        ]
        texts = [meta_text(each, "post") for each in data]
        texts += [meta_text(each, "media", "description") for each in attached]
        text = next(filter(None, texts), "")
        links = (meta_text(each, "external_context", "url") for each in attached)
        self._export.warn_once("Facebook does not say who could see each post, so all are taken.")
        return [
            {
                "feed_id": self._owner,
                "published_at": value["timestamp"],
                "text": "\n".join([text, *(link for link in links if link not in text)]),
                "platform": "facebook",
            }
        ]

    def _is_post(self, value: Record) -> bool:
        has_content = any(isinstance(value.get(key), list) for key in ("data", "attachments"))
        is_listed = POST_FILES.fullmatch(self._export.path.name)
        return (
            "timestamp" in value and value.keys() <= _POST_KEYS and bool(has_content or is_listed)
        )

    @cached_property
    def _owner(self) -> str:
        name = meta_text(self._export.above(*_PROFILES), "profile_v2", "name", "full_name")
        return name or "facebook-download"
