"""What a story is about, from a sample of its posts."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from nextpoll.post_text import excerpt
from nextpoll.stories.tokens import CASELESS, HASHTAG, LINK, LINK_TRAILERS, tokens

# It goes on to the end of a word, so that no link is cut.
_START = re.compile(r".{0,280}[!-~]*", re.DOTALL)
_MOST = 8
_OPENERS, _CLOSERS = r'(\[<"“«\uff08【「', r')\]>"”»\uff09】」'
# A link ends before a closing bracket, unless it has opened that one itself.
_LINK = rf"https?://(?:\([^\s()]*\)|\[[^\s\[\]]*\]|[^\s{_CLOSERS}])*+"
_CLUTTER = re.compile(rf"^RT @\w+:| ?(?:[{_OPENERS}]{_LINK}[{_CLOSERS}]|{_LINK})")


@dataclass(frozen=True)
class Summary:
    """What a story is about. ``links`` are in canonical form, and ``urls`` as they were posted."""

    headline: str
    keywords: list[str]
    hashtags: list[str]
    links: list[str]
    urls: list[str]


def headline(text: str) -> str:
    """Make a headline of a post's title, or else of its text."""
    return excerpt(_CLUTTER.sub("", text)) or excerpt(text) or "(no text)"


def tokens_of(texts: Sequence[str]) -> list[dict[str, tuple[int, str]]]:
    """Return each distinct token at the start of each text, with its role and as it is written."""
    found: list[dict[str, tuple[int, str]]] = [{} for _ in texts]
    table = tokens(pl.Series([_START.findall(text)[0] for text in texts], dtype=pl.String))
    for post, role, token, written in table.select("post", "role", "token", "written").iter_rows():
        found[post].setdefault(token, (role, written))
    return found


def summarise(headlines: Sequence[str], samples: Sequence[Sequence[str]]) -> list[Summary]:
    """Summarise each story's texts. Stories go together, as tokenising has a set-up cost."""
    found = iter(tokens_of([text for texts in samples for text in texts]))
    return [
        _summary(line, [next(found) for _ in texts])
        for line, texts in zip(headlines, samples, strict=True)
    ]


def _summary(line: str, posts: Sequence[dict[str, tuple[int, str]]]) -> Summary:
    counts = Counter(token for post in posts for token in post)
    known = {token: reading for post in posts for token, reading in post.items()}

    def commonest(low: int, high: int) -> list[str]:
        return [each for each, _ in counts.most_common() if low <= known[each][0] <= high][:_MOST]

    links = commonest(LINK, LINK)
    written = [known[link][1].rstrip(LINK_TRAILERS) for link in links]
    urls = [f"http://{url}" if url.lower().startswith("www.") else url for url in written]
    return Summary(line, commonest(0, CASELESS), commonest(HASHTAG, HASHTAG), links, urls)
