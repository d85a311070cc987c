import json
from dataclasses import asdict

import pytest

from nextpoll.feeds.identity import identify
from nextpoll.feeds.parsing import parse_feed
from nextpoll.posts import Post
from tests.support.cases import as_in, cases, expected_of


def stored_after(documents):
    stored = {}
    for document in documents:
        found = parse_feed(document, "https://example.org/feed").entries
        for post in identify(found, list(stored.values())):
            plain = Post(post.post_id, post.published_at, post.title, post.text, post.url)
            stored.setdefault(post.post_id, plain)
    return list(stored.values())


@pytest.mark.parametrize("case", cases("feeds", served=False), ids=lambda case: case.name)
def test_case(case):
    expected = expected_of(case)["posts"]
    documents = [path.read_bytes() for path in sorted(case.glob("feed*.xml"))]
    found = stored_after([*documents, documents[-1]])
    assert as_in(expected, map(asdict, found)) == as_in(expected, expected)


def document(poll):
    """Entries are "guid link title day text", separated by commas; "-" leaves a field out."""
    items = []
    for entry in poll.split(","):
        values = dict(
            zip(("id", "url", "title", "day", "content_text"), entry.split(), strict=False)
        )
        item = {name: value for name, value in values.items() if value != "-"}
        items.append(item | {"date_published": f"2024-01-0{item.get('day')}"})
    return json.dumps({"items": items}).encode()


SEQUENCES = {
    "an edit of title and time": (1, "g /a A 1 x", "g /a B 2 y"),
    "an edit of title and link": (1, "g /a A 1", "g /b B 1"),
    "a corrected title without a GUID": (1, "- /a A 1", "- /a B 1"),
    "a date that moves without a GUID": (1, "- /a A 1 x", "- /a A 2 x", "- /a A 3 x"),
    "corrected text under a shared link": (2, "- /m A 1 x,- /m B 1", "- /m A 1 y,- /m B 1"),
    "one entry at a time under one GUID": (3, "g /a A 1", "g /b B 2", "g /c C 3", "g /b B 2"),
    "one entry at a time under one link": (2, "- /m A 1", "- /m B 2"),
    "GUIDs that count positions": (3, "1 /b B 2,2 /a A 1", "1 /c C 3,2 /b B 2,3 /a A 1"),
    "a link that becomes shared": (2, "- /m A 1", "- /m B 1,- /m A 1", "- /m B 1"),
    "a GUID that becomes shared": (2, "g /a A 1", "g /b B 2,g /a A 1", "g /b B 2"),
    "a move to HTTPS": (1, "http://e/a http://e/a A 1", "https://e/a https://e/a A 1"),
    "session ids in links": (1, "- /a?PHPSESSID=1 A 1", "- /a?PHPSESSID=2 A 1"),
    "regenerated GUIDs without dates": (2, "1 /a A", "2 /b B,3 /a A"),
    "a recurring title": (3, "1 /s Down 1,2 /s Down 2", "3 /s Down 3,2 /s Down 2"),
    "twins told apart by GUID": (3, "1 - Hi 1,2 - Hi 1", "3 - Hi 1,2 - Hi 1"),
    "twins told apart by text": (3, "- /m A 1 x,- /m A 1 y", "- /m A 1 z,- /m A 1 y"),
    "a twin that is listed first": (2, "- /m A 1 x", "- /m A 1 y,- /m A 1 x", "- /m A 1 y"),
    "an entry listed twice": (1, "g /a A 1,g /a A 1"),
}


@pytest.mark.parametrize("name", SEQUENCES)
def test_number_of_posts_after_successive_polls(name):
    expected, *polls = SEQUENCES[name]
    stored = stored_after([document(poll) for poll in (*polls, polls[-1])])
    assert len(stored) == expected
    if "twin" in name and "GUID" not in name:
        assert len({post.text for post in stored}) == expected
