"""What a story is about, from a sample of its posts."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from nextpoll.stories.tokens import CASELESS, HASHTAG, LINK, tokens

_CHARACTERS = 280
_MOST = 8
_CLUTTER = re.compile(r"^RT @\w+:|https?://\S*")


@dataclass(frozen=True)
class Summary:
    """What a story is about. Its headline is the start of its most typical post."""

    headline: str
    keywords: list[str]
    hashtags: list[str]
    links: list[str]


def excerpt(text: str, length: int = 200) -> str:
    """Cut a text to one line, without the control characters that a terminal would obey."""
    line = "".join(filter(str.isprintable, " ".join(text[: 4 * length].split())))
    return line if len(line) <= length else f"{line[: length - 1]}…"


def tokens_of(texts: Sequence[str]) -> list[dict[str, int]]:
    """Return the role of each distinct token at the start of each text."""
    found: list[dict[str, int]] = [{} for _ in texts]
    table = tokens(pl.Series([text[:_CHARACTERS] for text in texts], dtype=pl.String))
    for post, role, token in table.select("post", "role", "token").iter_rows():
        found[post].setdefault(token, role)
    return found


def summarise(samples: Sequence[Sequence[str]]) -> list[Summary]:
    """Summarise each story's texts. Stories go together, as tokenising has a set-up cost."""
    found = iter(tokens_of([text for texts in samples for text in texts]))
    return [_summary(texts, [next(found) for _ in texts]) for texts in samples]


def _summary(texts: Sequence[str], posts: Sequence[dict[str, int]]) -> Summary:
    counts = Counter(token for post in posts for token in post)
    roles = {token: role for post in posts for token, role in post.items()}

    def commonest(low: int, high: int) -> list[str]:
        return [token for token, _ in counts.most_common() if low <= roles[token] <= high][:_MOST]

    def centrality(index: int) -> float:
        words = [token for token, role in posts[index].items() if role <= CASELESS]
        return sum(counts[word] - 1 for word in words) / (len(words) + 8) + bool(texts[index])

    central = texts[max(range(len(texts)), key=centrality)] if texts else ""
    return Summary(
        excerpt(_CLUTTER.sub("", central)) or excerpt(central) or "(no text)",
        commonest(0, CASELESS),
        commonest(HASHTAG, HASHTAG),
        commonest(LINK, LINK),
    )
