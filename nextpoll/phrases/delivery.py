"""What a visitor's browser loads. The web app and the static export serve the same files."""

import json
import re
from collections.abc import Iterable, Sequence
from importlib.resources import files
from urllib.parse import unquote_to_bytes, urlsplit

from nextpoll.phrases import matching
from nextpoll.phrases.glossary import GlossaryEntry
from nextpoll.webpages.urls import NOISE
from nextpoll.webpages.visible_text import BLOCKS, UNSEEN

SCRIPT_NAME = "marker.js"
FORMAT_VERSION = 1
PAGE_ID = "[0-9a-f]{16}"

_FNV_START, _FNV_PRIME = 0xCBF29CE484222325, 0x100000001B3


def bare_host(url: str) -> str:
    return urlsplit(url).netloc.removeprefix("www.")


def page_id(url: str, site_url: str) -> str:
    """Name a page's index, as the script does from the address bar.

    The site's own host is left out, so an index built on a staging server serves the live site.
    The hash is FNV-1a because browsers offer their own only on HTTPS.
    """
    parts = urlsplit(url)
    host = "" if bare_host(url) == bare_host(site_url) else parts.netloc
    path = re.sub(rb"(/index\.html?|/)$", b"", unquote_to_bytes(parts.path))
    pairs = [
        pair for pair in parts.query.split("&") if pair and not re.fullmatch(NOISE, pair, re.I)
    ]
    query = sorted(unquote_to_bytes(pair.replace("+", " ")).removesuffix(b"=") for pair in pairs)
    digest = _FNV_START
    for byte in host.encode() + path + b"?" + b"&".join(query):
        digest = (digest ^ byte) * _FNV_PRIME % 2**64
    return f"{digest:016x}"


def page_index(url: str, matches: Iterable[tuple[GlossaryEntry, Sequence[str]]]) -> bytes:
    """Write a page's entries as JSON, each with the inflections that lemmas found there."""
    phrases = [
        {
            "phrase": entry.phrase,
            "explanation": entry.explanation,
            "case_sensitive": not entry.ignores_case,
            "spellings": list(dict.fromkeys([*entry.spellings(), *inflections])),
        }
        for entry, inflections in matches
    ]
    index = {"version": FORMAT_VERSION, "url": url, "phrases": phrases}
    return json.dumps(index, ensure_ascii=False, separators=(",", ":")).encode()


def marker_script(site_url: str, origins: Iterable[str]) -> bytes:
    """Return the script, in ASCII, with the rules by which the index was built."""
    others = {urlsplit(each).netloc for each in origins if bare_host(each) != bare_host(site_url)}
    settings = {
        "otherHosts": sorted(others),
        "tracking": f"^{NOISE}$",
        "unseen": UNSEEN,
        "blocks": BLOCKS,
        "letter": matching.LETTER,
        "unspaced": matching.UNSPACED,
        "invisible": matching.INVISIBLE,
        "plain": matching.PLAIN_PUNCTUATION,
    }
    source, overlay = (
        files(__package__).joinpath(name).read_text("ascii") for name in (SCRIPT_NAME, "overlay.js")
    )
    source = source.replace("/* OVERLAY */", overlay)
    return source.replace("(SETTINGS)", f"({json.dumps(settings)})").encode()
