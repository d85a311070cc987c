"""Tags, by which users sort their feeds. Case does not tell two tags apart."""

from collections.abc import Iterable

from nextpoll.errors import NextpollError
from nextpoll.post_text import one_line

LONGEST_TAG = 200
_PREFIX = "tag:"


def tidy_tag(text: str) -> str:
    """Return a folder's name as a tag, which is empty if nothing is left of it."""
    return one_line(text)[:LONGEST_TAG].strip()


def checked_tags(texts: Iterable[str]) -> list[str]:
    """Return the tags that a user wrote, with or without ``tag:``."""
    tags = []
    for text in texts:
        if not (tag := tidy_tag(text.removeprefix(_PREFIX))) or len(text) > LONGEST_TAG:
            raise NextpollError(
                f"{text[:40]!r} cannot be a tag. Use from 1 to {LONGEST_TAG} characters."
            )
        tags.append(tag)
    return tags


def tags_in(text: str) -> list[str]:
    """Return the tags that a user wrote in one line, with commas between them."""
    return checked_tags(filter(None, map(str.strip, text.split(","))))


def tag_named(name: str) -> str | None:
    """Return the tag, if the name of a feed is written as ``tag:T``."""
    name = name.strip()
    return tidy_tag(name[len(_PREFIX) :]) if name.lower().startswith(_PREFIX) else None
