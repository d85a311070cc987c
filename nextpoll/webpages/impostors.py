"""Recognises a reply that stands in for the page: a bot check, a parked domain or an error.

Such a reply says nothing about the page behind it, so it must never replace or remove what is
stored. Real pages mention these things too, and so only a page with little text is suspected.
"""

import re
from collections.abc import Mapping
from enum import StrEnum

from nextpoll.webpages.documents import Document, TooDeeplyNestedError, is_document, read_document
from nextpoll.webpages.urls import canonical_url


class Impostor(StrEnum):
    """What came in place of the page. The value can follow "it answers with"."""

    BOT_CHECK = "a bot check"
    PARKED = "the page of a parked domain"
    ERROR = "an error page"


_MOST_WORDS = 500  # For a sign that only an impostor has.
_FEW_WORDS = 80  # For a wording that a real page might share.
_LARGEST_BYTES = 2**20

_HEADERS = {
    "cf-mitigated": Impostor.BOT_CHECK,
    "x-amzn-waf-action": Impostor.BOT_CHECK,
    "x-vercel-mitigated": Impostor.BOT_CHECK,
    "x-sucuri-block": Impostor.BOT_CHECK,
    "sg-captcha": Impostor.BOT_CHECK,
    "x-dd-b": Impostor.BOT_CHECK,
    "x-adblock-key": Impostor.PARKED,
}
# What the makers of such pages put in their markup, and not in the pages that they let through.
_MARKUP = {
    Impostor.BOT_CHECK: (
        *("anubis_challenge", "_cf_chl_opt", "cf-browser-verification", "cf-error-details"),
        *("px-captcha", "captcha-delivery.com", "sucuri_cloudproxy_js", "window.gokuProps"),
        *("/.well-known/sgcaptcha", "/.well-known/ddos-guard", "/_fs-ch-", "?bm-verify="),
        *("Incapsula incident ID", "WUDNSAI=", "slowAES.decrypt", "validate.perfdrive.com"),
    ),
    Impostor.PARKED: (
        *("data-adblockkey", "sedoparking.com", "parkingcrew.net", "/parking-lander/"),
        *("window.park=", "/adsense/domains/caf.js", '="/lander"', "cgi-sys/suspendedpage"),
    ),
}
_WORDINGS = {
    Impostor.BOT_CHECK: (
        r"just a moment|one moment,? please|attention required|pardon our interruption|"
        r"checking (?:if the site connection|your browser)|(?:are you|you're not|i'm not) a "
        r"(?:ro)?bot|are you (?:a )?human|(?:verif\w+|confirm|prove|sure)(?: that)? "
        r"you(?: are|'re) (?:a human|human|not a (?:ro)?bot)|client challenge|"
        r"(?:bot|human|browser|robot) (?:verification|check|challenge)|"
        r"security check(?:point)?|captcha|ddos.(?:guard|protection)|"
        r"access (?:to this page has been )?denied|request (?:rejected|blocked|unsuccessful)|"
        r"you have been blocked|unusual traffic|enable javascript and cookies to continue|"
        r"einen? moment,? bitte|kein roboter|un instant|pas un robot|no eres un robot|не робот"
    ),
    Impostor.PARKED: (
        r"(?:domain|\w\.\w{2,12})(?: name)? (?:is |may be |might be )?(?:for sale|parked)|"
        r"buy this domain|parked (?:domain|free)|domain parking|domain(?: name| registration)? "
        r"(?:has |is )?expired|(?:account|website|site) (?:has been |is )?suspended|"
        r"domain (?:steht zum verkauf|kaufen)|domaine est [àa] vendre|dominio est[áa] (?:en|a la) "
        r"venta|домен прода[её]тся|welcome to nginx|apache2? \w+ default page|iis windows server"
    ),
    Impostor.ERROR: (
        r"database (?:connection )?error|error establishing a database connection|"
        r"service (?:is )?(?:temporarily |currently )?unavailable|(?:internal )?server error|"
        r"bad gateway|gateway time.?out|too many (?:requests|connections)|(?:fatal|parse) error|"
        r"(?:critical|application) error|something went wrong|(?:temporarily|briefly) unavailable|"
        r"(?:under(?:going)?|down for|scheduled|site) maintenance|maintenance mode|"
        r"(?:bandwidth|resource) limit|be (?:right back|back soon|back shortly)|"
        r"wartungs(?:arbeiten|modus)|site en maintenance|sitio en mantenimiento"
    ),
}
_SAYS = {kind: re.compile(rf"(?:{words})(?!\w)") for kind, words in _WORDINGS.items()}


def impostor(
    status: int, headers: Mapping[str, str], document: Document | None = None
) -> Impostor | None:
    """Say what a reply is if it is not the page. ``headers`` have lower-case names.

    An error status speaks for itself, so there only the signs of a bot check or of parking count.
    """
    if kind := next((kind for name, kind in _HEADERS.items() if name in headers), None):
        return kind
    if document is None or document.features["words"] > _MOST_WORDS:
        return None
    for kind, marks in _MARKUP.items():
        if any(mark in document.html and mark not in document.text for mark in marks):
            return kind
    return _by_wording(document) if status < 300 else None


def impostor_in(url: str, status: int, headers: Mapping[str, str], body: bytes) -> Impostor | None:
    """Work like ``impostor``, for a reply that has not been read as a page."""
    document, address = None, canonical_url(url)
    if address and len(body) <= _LARGEST_BYTES and "html" in headers.get("content-type", "html"):
        try:
            document = read_document(address, body, headers) if is_document("", body) else None
        except TooDeeplyNestedError:
            return None
    return impostor(status, headers, document)


def _by_wording(document: Document) -> Impostor | None:
    """Judge a page that leads nowhere on its site, as even the shortest real page tends to."""
    features = document.features
    if features["links"] > features["external_links"]:
        return None
    title = (document.title or "").lower().replace("\u2019", "'")
    text = " ".join(document.text.lower().replace("\u2019", "'").split())
    for kind, says in _SAYS.items():
        if features["words"] <= _FEW_WORDS and (says.search(title) or says.search(text)):
            return kind
        if kind is Impostor.PARKED and says.search(title):
            return kind
    return None
