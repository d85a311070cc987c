"""Words' dictionary forms, from the optional simplemma."""

from functools import lru_cache

from nextpoll.errors import NextpollError
from nextpoll.phrases.matching import Lemmatiser

LANGUAGES = ("de", "en")


def lemmatiser(language: str) -> Lemmatiser:
    if language not in LANGUAGES:
        raise NextpollError(f"There are no lemmas for {language!r}. Use {' or '.join(LANGUAGES)}.")
    try:
        from simplemma import lemmatize
    except ImportError:
        raise NextpollError(
            "Lemma matching needs simplemma. Install nextpoll's 'lemmas' extra."
        ) from None

    @lru_cache(maxsize=200_000)
    def lemma(word: str) -> str:
        return lemmatize(word, language)

    return lemma
