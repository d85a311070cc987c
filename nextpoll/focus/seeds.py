"""Checks a topic's seeds, and suggests some from its words."""

import math
import random
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from nextpoll.errors import NextpollError
from nextpoll.focus.words import stems, url_terms

MAX_SEEDS = 2000
CLASS_NAMES = {True: "relevant", False: "irrelevant"}

_TITLE_WEIGHT = 3
# BM25's usual constants.
_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75


class KnownPage(NamedTuple):
    url: str
    title: str
    text: str


def check_lists(relevant: Collection[str], irrelevant: Collection[str], has_model: bool) -> None:
    """Refuse canonical seeds that cannot teach. With a saved model, one class is enough."""
    if both := sorted(set(relevant) & set(irrelevant)):
        more = f" (and {len(both) - 1:,} more)" if both[1:] else ""
        raise NextpollError(
            f"{both[0]}{more} is on both lists, as relevant and as irrelevant. Remove it from one."
        )
    if not (relevant and (irrelevant or has_model)):
        raise NextpollError(
            f"There are {len(relevant)} relevant and {len(irrelevant)} irrelevant seeds, and "
            "learning needs both kinds. List about eight pages of each."
        )
    if len(relevant) + len(irrelevant) > MAX_SEEDS:
        raise NextpollError(f"A topic takes at most {MAX_SEEDS:,} seeds. Leave some out.")


def landing_of(url: str, redirects: Mapping[str, str]) -> str:
    """Follow a URL's redirects to their end. In a loop, that is a URL which is no page."""
    passed = set()
    while url in redirects and url not in passed:
        passed.add(url)
        url = redirects[url]
    return url


def landed_seeds(seeds: Mapping[str, bool], landings: Mapping[str, str]) -> dict[str, bool]:
    """Label each page that a seed leads to. ``landings`` lacks the seeds that gave none."""
    first: dict[str, str] = {}
    for seed, page in landings.items():
        if seeds[other := first.setdefault(page, seed)] != seeds[seed]:
            raise NextpollError(
                f"{other} and {seed} both lead to {page}, which puts it on both lists, as "
                "relevant and as irrelevant. Remove one of them."
            )
    return {page: seeds[seed] for page, seed in first.items()}


def suggest_seeds(
    pages: Iterable[KnownPage], topic: str, count: int, seed: int
) -> dict[bool, list[KnownPage]]:
    """Suggest the best matches by BM25 as relevant, and a draw of the others as irrelevant."""
    wanted = set(stems(topic))
    if not wanted:
        raise NextpollError(f"{topic!r} has no word to search for. Name the topic more closely.")
    found: dict[str, tuple[KnownPage, Counter[str], int]] = {}
    for page in pages:
        terms = [*stems(page.title) * _TITLE_WEIGHT, *url_terms(page.url), *stems(page.text)]
        if page.url not in found or len(terms) > found[page.url][2]:
            hits = Counter(term for term in terms if term in wanted)
            found[page.url] = page._replace(text=""), hits, len(terms)
    frequency = Counter(term for _, hits, _ in found.values() for term in hits)
    if not frequency:
        raise NextpollError(
            f"None of the {len(found):,} pages crawled so far mentions {topic!r}. "
            "Try other words, or run 'nextpoll crawl' on a site that covers the topic."
        )
    usual_length = sum(length for *_, length in found.values()) / len(found)

    def bm25(url: str) -> float:
        _, hits, length = found[url]
        damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * length / usual_length)
        return sum(
            math.log((len(found) + 1) / (frequency[term] + 0.5)) * times / (times + damping)
            for term, times in hits.items()
        )

    matching = sorted((url for url in sorted(found) if found[url][1]), key=bm25, reverse=True)
    best = matching[:count]
    # Where a menu puts the words on every page, the weakest matches have to do.
    others = sorted(found.keys() - matching) or matching[count:][-count:]
    drawn = random.Random(seed).sample(others, min(count, len(others)))
    return {True: [found[url][0] for url in best], False: [found[url][0] for url in drawn]}
