"""Remembers what a sitemap or a page has listed, so that only what comes later is news."""

from dataclasses import dataclass, field
from struct import pack, unpack

from nextpoll.feeds.listings import Listed
from nextpoll.posts import Post
from nextpoll.webpages.documents import fingerprint
from nextpoll.webpages.urls import page_key


@dataclass
class Sightings:
    """``marks`` are fingerprints of each address that was seen and document that was read."""

    first_look_at: int
    marks: set[int] = field(default_factory=set)

    @classmethod
    def from_bytes(cls, first_look_at: int, marks: bytes) -> "Sightings":
        return cls(first_look_at, set(unpack(f"<{len(marks) // 8}q", marks)))

    def to_bytes(self) -> bytes:
        return pack(f"<{len(self.marks)}q", *self.marks)

    def has_read(self, listed: Listed) -> bool:
        return _document_mark(listed.name, listed.host) in self.marks

    def take_in(self, listed: Listed) -> list[Post]:
        """Note a document, and return those of its entries that are posts.

        What a document lists when it is first read is not news, unless it says that it was
        published since the first look at its source. But a sitemap that an index has gained
        since then is news throughout.
        """
        is_first_look, posts = not self.has_read(listed), []
        self.marks.add(_document_mark(listed.name, listed.host))
        for sitemap in listed.sitemaps:
            mark = _mark(sitemap.url, listed.host)
            if not is_first_look and mark not in self.marks:
                self.marks.add(_document_mark(sitemap.url, listed.host))
            self.marks.add(mark)
        for entry in listed.entries:
            if (mark := _mark(entry.post_id, listed.host)) in self.marks:
                continue
            is_recent = listed.are_headlines and (entry.published_at or 0) > self.first_look_at
            is_post = not is_first_look or (is_recent and "://" in listed.name)
            if is_post:
                posts.append(entry)
            # A headline is handed on each time, so that its corrections are seen.
            if not (is_post and listed.are_headlines):
                self.marks.add(mark)
        return posts


def _document_mark(name: str, host: str) -> int:
    return fingerprint(f"read {_mark(name, host) if '://' in name else name}")


def _mark(url: str, host: str) -> int:
    """Mark an address without its own site's host, so that a site that moves is not all new."""
    return fingerprint((page_key(url) or url).removeprefix(host.removeprefix("www.")))
