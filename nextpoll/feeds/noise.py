"""Takes out of a post's text what changes by itself: counters, tracking and advertisements."""

import re
import unicodedata

from nextpoll.webpages.urls import without_noise

NUMBER = r"\d++(?:[.,]\d++)*+(?: ?[km]\b)?"
MASK = "#"

# After a number these count readers, wherever they stand.
_COUNTED = (
    r"(?:page ?)?views?|comments?|likes?|repl(?:y|ies)|reads|hits|downloads|retweets|reposts|"
    r"boosts|upvotes|reactions|claps|kommentare?|aufrufe|antworten|commentaires?|vues|"
    r"coment[aá]rios?|visitas|vistas|visualiza\w+|commenti|reacties|komentarz\w*|"
    r"комментари\w+|просмотр\w*"
)
# These also count things in the news, so they must stand apart from any sentence.
_MAYBE_COUNTED = (
    r"points?|votes?|shares?|score|readers?|read|responses?|visits?|visitors?|plays|stars|"
    r"followers|subscribers|rating|count(?:er)?|clicks|viewed|seen|shared|gelesen|leser"
)
_ANY_COUNTED = rf"(?:{_COUNTED}|{_MAYBE_COUNTED})"
_COUNTER = re.compile(
    rf"\b{_ANY_COUNTED}(?: count| so far| today)? ?[:(=] ?{NUMBER}"
    rf"|[(\[] ?{NUMBER} {_ANY_COUNTED}\b"
    rf"|\b(?:viewed|read|seen|shared|liked|downloaded|played) (?:by )?{NUMBER}"
    r" (?:times?|people|readers|users)\b"
    rf"|\b{NUMBER} (?:(?:people|readers|users) )?(?:mal gelesen|(?:are |have )?"
    r"(?:like[ds]?|read(?:ing)?|view(?:ed|ing)) this)"
    rf"|\b{NUMBER} (?:{_COUNTED})\b(?! [^\W\d]+ [^\W\d]+ [^\W\d])"
    rf"|^\W*(?:{NUMBER} {_ANY_COUNTED}\b(?: by \S+| so far| today)?(?: and)?\W*)+$"
    rf"|^\W*{_ANY_COUNTED} {NUMBER}\W*$"
    rf"|\b(?:{NUMBER}|an?) (?:sec(?:ond)?|min(?:ute)?|hour)s? ago\b"
    rf"|^\W*(?:\w+ )?{NUMBER} (?:day|week|month)s? ago\W*$"
    r"|\b(?:no comments(?: yet)?|one comment|leave a comment)\b"
    rf"|[👍💬👁❤♥🔁]\ufe0f? ?{NUMBER}",
    re.IGNORECASE,
)
_LABEL = (
    r"ads?|advert(?:isement|ising)?s?|sponsor(?:ed|s)?(?: (?:links?|content|message|post))?|"
    r"promot(?:ed|ion)|anzeige|werbung|publicit[ée]|publicidade?|pubblicità|advertentie|реклама"
)
# From its label, an advertisement runs to the end of its line. A label alone announces the next.
_ADVERTISEMENT = re.compile(
    rf"^[^\w\n]*+(?:{_LABEL})[^\w\n]*+\n.*"
    rf"|(?:^|(?<=[.!?…\]] ))(?:(?:{_LABEL})(?::| [-–—|] )|(?:this \w+ (?:is|was) )?"
    r"(?:sponsored|presented|brought to you) by |(?:a (?:word|message) )?from our sponsors?\b).*"
    rf"|[(\[](?:{_LABEL})[:)\]].*",
    re.IGNORECASE | re.MULTILINE,
)
_ADDRESS = re.compile(r"https?://\S+")
_UNSEEN = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
_PASSAGE_END = re.compile(r"(?<=[.!?…]) | [|·•] |(?<=。)")
_QUOTES = {"‘": "'", "’": "'", "“": '"', "”": '"'}
_DIGIT = re.compile(r"\d")


def steady_lines(text: str) -> list[list[str]]:
    """Split a text into lines, and those into sentences, without what changes by itself."""
    text = _UNSEEN.sub("", unicodedata.normalize("NFKC", text))
    for curly, straight in _QUOTES.items():
        text = text.replace(curly, straight)
    text = _ADDRESS.sub(lambda found: without_noise(found[0]).replace("?", "&"), text)
    lines = (
        [kept for part in _PASSAGE_END.split(" ".join(line.split())) if (kept := _steady(part))]
        for line in _ADVERTISEMENT.sub("", text).splitlines()
    )
    return list(filter(None, lines))


def _steady(passage: str) -> str:
    if not (_DIGIT.search(passage) or " ago" in passage or "omment" in passage):
        return passage  # Looking for counters is slow, and most sentences cannot have one.
    rest, counters = _COUNTER.subn(" ", passage)
    return " ".join(re.findall(r"\w+", rest)) if counters else passage
