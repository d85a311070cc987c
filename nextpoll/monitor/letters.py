"""Words an alert's message, for people and for programs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from nextpoll.links import web_url
from nextpoll.monitor.rules import AlertKind
from nextpoll.plurals import counted
from nextpoll.post_text import excerpt

# A message has this many items for programs, and this many of them in its text.
MOST_ITEMS, _ITEMS_IN_TEXT = 100, 10
_LONGEST_LINK = 2000
# What chat services take for a tag, a mention of everyone, or a link under another name.
_BRACKETS = str.maketrans("<>", "‹›")
_MENTION_OR_LINK = re.compile(r"(?<![\w/])@(?=\w)|\](?=[(\[:])")


@dataclass(frozen=True)
class LetterItem:
    """One thing to tell of. ``facts`` are for programs, and go under the key ``group``."""

    headline: str
    detail: str
    url: str | None
    group: str
    facts: Mapping[str, Any]
    noticed_at: int


@dataclass(frozen=True)
class Notice:
    """A message of nextpoll's own, which no alert has called for."""

    message_id: str
    dataset: str
    subject: str
    body: str

    def as_json(self) -> dict[str, Any]:
        return {"text": f"{self.subject}. {self.body}", "dataset": self.dataset}


@dataclass(frozen=True)
class Letter:
    """``count`` things have happened, of which ``items`` are the latest."""

    message_id: str
    dataset: str
    alert: str
    kind: AlertKind | None
    count: int
    items: Sequence[LetterItem]
    url: str = ""

    @property
    def subject(self) -> str:
        one = self.count == 1
        feeds = counted(self.count, "feed")
        what = {
            AlertKind.MATCH: counted(self.count, "new post"),
            AlertKind.JUMP: "the number of posts has jumped",
            AlertKind.STORY: f"{counted(self.count, 'story')} {'takes' if one else 'take'} off",
            AlertKind.FAILING: f"{feeds} {'keeps' if one else 'keep'} failing",
            AlertKind.SILENT: f"{feeds} {'has' if one else 'have'} fallen silent",
            None: "this is a test, and the channel works",
        }[self.kind]
        return f"{excerpt(self.alert)}: {what}"

    @property
    def body(self) -> str:
        """Plain text. Nothing that was fetched can start a line of its own."""
        blocks = [
            "\n  ".join(
                filter(None, (f"- {excerpt(i.headline)}", excerpt(i.detail, 400), _link(i)))
            )
            for i in self.items[:_ITEMS_IN_TEXT]
        ]
        if self.count > len(blocks) > 0:
            blocks.append(f"And {self.count - len(blocks):,} more.")
        footer = f"nextpoll, dataset {self.dataset}, message {self.message_id}"
        return "\n\n".join([*blocks, f"{self.url}\n{footer}".strip()])

    def as_json(self) -> dict[str, Any]:
        groups: dict[str, list[Mapping[str, Any]]] = {"posts": [], "stories": [], "feeds": []}
        for item in self.items:
            groups[item.group].append({**item.facts, "url": _link(item) or None})
        return {
            "id": self.message_id,
            "text": inert(f"{self.subject}\n\n{self.body}"),
            "dataset": self.dataset,
            "alert": self.alert,
            "kind": self.kind or "test",
            "count": self.count,
            "url": self.url or None,
            **groups,
        }


def _link(item: LetterItem) -> str:
    url = web_url(item.url)
    return url if len(url) <= _LONGEST_LINK and url.isprintable() and " " not in url else ""


def inert(text: str) -> str:
    """Make a text that a chat service shows as it is: it mentions nobody, and hides no link."""
    return _MENTION_OR_LINK.sub("\\g<0>\u2060", text.translate(_BRACKETS))
