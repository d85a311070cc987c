"""The archive that X, or Twitter, gives an account's owner."""

import html
import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from nextpoll.feeds.dates import parse_date
from warehouse.imports.platforms import x
from warehouse.imports.platforms.fields import (
    NOT_PUBLIC,
    ExportedFile,
    Records,
    at,
    text_at,
    unnamed_original,
    values_in,
)
from warehouse.reading.archives import files_in
from warehouse.reading.records import Record

POST_FILES = re.compile(r"tweets?(-part\d+)?\.js")

# The archive also has direct messages, deleted posts and posts for a circle.
_OTHER_FILES = re.compile(r"(direct-message|deleted-|twitter-circle-)[\w-]*\.js")
_RETWEET = re.compile(r"RT (@\w+): ?(.*)", re.DOTALL)
_NOTE_SLACK_SECONDS = 2
_NOTE_START_CHARACTERS = 20


def with_later_parts(path: Path) -> list[Path]:
    """Return the file and, if it is the first of a large archive, the parts that follow it."""
    if path.name not in ("tweets.js", "tweet.js"):
        return [path]
    later = re.compile(rf"{path.stem}-part\d+\.js")
    return [path, *(file for file in files_in(path.parent, 0) if later.fullmatch(file.name))]


class Archive:
    """Completes the posts of one file from the files beside it."""

    def __init__(self, export: ExportedFile) -> None:
        self._export = export
        self._cut_posts = 0

    @classmethod
    def around(cls, export: ExportedFile) -> "Archive | None":
        return cls(export) if ".js" in map(str.lower, export.path.suffixes) else None

    def records(self, value: Record) -> Records:
        if _OTHER_FILES.match(self._export.path.name):
            return [NOT_PUBLIC]
        post = value["tweet"] if at(value, "tweet", "id_str") else value
        if "id_str" not in post:
            return x.records(value)
        if text_at(post, "id_str") in self._replaced:
            return ["a later edit of it is in the archive"]
        record = x.v1_post(post, None if "user" in post else self._owner)
        if isinstance(record, dict):
            text = record["text"] or ""
            if retweet := _RETWEET.fullmatch(text):  # An archive does not name the original.
                record["repost_of"] = record["repost_of"] or unnamed_original(*retweet.groups())
            else:
                record["text"] = self._whole(text, text_at(post, "created_at")) or None
        return [record]

    def report(self) -> None:
        if self._cut_posts:
            self._export.warn_once(
                f"{self._cut_posts:,} long posts seem cut short, and no note-tweet.js beside the "
                "file has their whole text."
            )

    def _whole(self, text: str, created_at: str) -> str:
        """Find a long post's text. Its note shares no id with it, only its time and its start."""
        is_cut = len(text) > 250 and bool(re.search(r"…( https://t\.co/\w+)*$", text))
        time = parse_date(created_at) if self._notes else None
        for shift in range(-_NOTE_SLACK_SECONDS, _NOTE_SLACK_SECONDS + 1) if time else ():
            for note in self._notes.get((time or 0) + shift, ()):
                if (start := text.find(note[:_NOTE_START_CHARACTERS])) >= 0:
                    return text[:start] + note  # A reply's note lacks the names that it answers.
        self._cut_posts += is_cut
        return text

    @cached_property
    def _notes(self) -> dict[int | None, list[str]]:
        notes = defaultdict(list)
        for file in files_in(self._export.path.parent, 0):
            for value in values_in(file) if file.name.startswith("note-tweet") else ():
                if text := html.unescape(text_at(value, "noteTweet", "core", "text")):
                    notes[parse_date(text_at(value, "noteTweet", "createdAt"))].append(text)
        return notes

    @cached_property
    def _replaced(self) -> set[str]:
        """The ids of the posts of which a later version is there. Each edit has a new id."""
        path, replaced = self._export.path, set[str]()
        for file in {path, *(f for f in files_in(path.parent, 0) if POST_FILES.fullmatch(f.name))}:
            for value in values_in(file):
                edits, own = at(value, "tweet", "edit_info"), text_at(value, "tweet", "id_str")
                first = at(edits, "initial") or at(edits, "edit", "editControlInitial")
                chain = at(first, "editTweetIds")
                if isinstance(chain, list) and own in chain:
                    replaced.update(map(str, chain[: chain.index(own)]))
                replaced.update({text_at(edits, "edit", "initialTweetId")} - {own, ""})
        return replaced

    @cached_property
    def _owner(self) -> str:
        name = text_at(next(self._export.beside("account.js"), None), "account", "username")
        if not name:
            self._export.warn_once("no account.js is beside it to name the feed; see --feed.")
        return name or "twitter-archive"
