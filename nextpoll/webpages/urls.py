"""One spelling for each URL, resolved the way a browser resolves it."""

import ipaddress
import re
from functools import lru_cache
from urllib.parse import quote, unquote_to_bytes

from nextpoll.errors import NextpollError

_LONGEST_REFERENCE = 8192  # Where servers draw the line too.
_REFERENCE = re.compile(r"(?:([a-zA-Z][a-zA-Z0-9+.-]*):)?([^?]*)(?:\?(.*))?", re.DOTALL)
_AUTHORITY = re.compile(r"(\[[^\]]*\]|[^:]*)(?::([0-9]{0,5}))?")
_HOST = re.compile(r"[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63})*")
_DEFAULT_PORTS = {"http": 80, "https": 443}
_PADDING = "".join(map(chr, range(0x21)))
_LINE_BREAKS = re.compile(r"[\t\r\n]")
_PLAIN = re.compile(r"[A-Za-z0-9_.~/=&-]*")
_ESCAPE = re.compile(r"%([0-9a-fA-F]{2})")
_UNRESERVED = re.compile(r"[A-Za-z0-9_.~-]")
_KEPT_AS_WRITTEN = "%/:@!$&'()*+,;=?[]"

_TRACKING = (
    r"utm_\w+|pk_(?:campaign|kwd|source|medium|content)|mtm_\w+|hsa_\w+|_hs(?:enc|mi)|"
    r"__hs(?:tc|sc|fp)|gclid|gclsrc|gad_source|dclid|gbraid|wbraid|fbclid|msclkid|yclid|twclid|"
    r"ttclid|igshid|srsltid|mc_cid|mc_eid|mkt_tok|_ga|_gl|wt_mc|wt\.mc_id|ref_src"
)
_SESSION = r"phpsessid|jsessionid|aspsessionid\w*|sessionid|sessid|oscsid|zenid|cfid|cftoken"
# These names also number stories and conference sessions, so the value must look like a token.
_TOKEN = r"(?=[a-z]*\d)[0-9a-z]{12,}|(?=[\d-]*[a-f])[0-9a-f-]{8,}"
_MAYBE_SESSION = rf"(?:sid|sess|session|session_id)=(?:{_TOKEN})|s=[0-9a-f]{{32}}"
# The script that marks phrases is given this pattern, so it must be valid in JavaScript too.
NOISE = rf"(?:(?:{_TRACKING}|{_SESSION})(?:=[^&#\s]*)?|{_MAYBE_SESSION})"
_NOISE_PARAMETER = re.compile(NOISE, re.IGNORECASE)
_NOISE_IN_PATH = re.compile(
    rf";(?:{_SESSION}|sid)=[^/;?#\s]*|/\((?:[a-z]\([\w-]+\))+\)(?=/)", re.IGNORECASE
)
_NOISE_IN_QUERY = re.compile(rf"[?&]{NOISE}(?![^&#\s])", re.IGNORECASE)
_TRACKING_PARAMETER = re.compile(_TRACKING, re.IGNORECASE)
_NAMED_LIKE_A_SESSION = re.compile(r"(?:;|(?<=[?&]))(?:\w*sess\w*id|sid)=[^&?]*", re.IGNORECASE)
_PLAIN_LINK = re.compile(r"https?://(?:www\.)?((?:[a-z0-9-]+\.)+[a-z]+(?:/[\w-]+)*)/?", re.ASCII)
_INDEX_PAGE = re.compile(r"/(?:index|default)\.(?:[sx]?html?|php|aspx?|jsp)$", re.IGNORECASE)
_ANY_TOKEN = re.compile(r"=(?=[a-zA-Z_-]*+\d)[\w-]{8,}")


def canonical_url(reference: str, base: str | None = None, encoding: str = "utf-8") -> str | None:
    """Return the URL that ``reference`` means on the page at ``base``, if it is HTTP(S).

    Fragments, credentials, session ids and tracking parameters go. Other parameters stay,
    sorted by name. ``base`` must be canonical; ``encoding`` is the page's, which browsers
    use for the query.
    """
    return _resolve(*_to_resolve(reference, base), encoding, False)


def linked_url(reference: str, base: str | None = None, encoding: str = "utf-8") -> str | None:
    """Work like ``canonical_url``, but keep all parameters in their order, as a browser does.

    This is the spelling that robots.txt speaks of.
    """
    return _resolve(*_to_resolve(reference, base), encoding, True)


def other_spelling(reference: str, base: str | None = None, encoding: str = "utf-8") -> str | None:
    """Return the linked URL if it is not the canonical one."""
    if "?" not in reference and ";" not in reference and "(" not in reference:
        return None
    linked = linked_url(reference, base, encoding)
    return None if linked == canonical_url(reference, base, encoding) else linked


def without_visitor_marks(linked: str) -> str:
    """Take session ids and tracking parameters out of a linked URL, and leave the rest as it is."""
    address, mark, query = linked.partition("?")
    parameters = query.split("&")
    kept = [each for each in parameters if not _NOISE_PARAMETER.fullmatch(each)]
    return f"{_NOISE_IN_PATH.sub('', address)}{mark if kept else ''}{'&'.join(kept)}"


def seed_url(text: str, as_typed: bool = False) -> str:
    """Return the canonical or linked form of a URL that a user typed, perhaps without a scheme."""
    typed = text.strip()
    bare = re.match(r"[^/:?#\s]+\.[^/:?#\s]+(:\d+)?([/?#]|$)|localhost\b", typed)
    url = (linked_url if as_typed else canonical_url)(f"https://{typed}" if bare else typed)
    if url is None:
        shown = re.sub(r"//[^/]*@", "//", typed)
        raise NextpollError(f"{shown!r} is not a web address. Write it as https://example.org/.")
    return url


def address_key(url: str) -> str:
    """Return a key that all spellings of one feed's address share. It is not for requests.

    The case of scheme and host, a default port, percent-encoding, the order of parameters, those
    for tracking and the fragment make no difference. What looks like a session id does: it may
    be all that tells two private feeds apart. Text that is no web address is its own key.
    """
    canonical = canonical_url(url)
    if canonical is None:
        return url
    query = url.partition("#")[0].strip(_PADDING).partition("?")[2].replace("+", " ")
    pairs = (parameter.partition("=") for parameter in query.split("&") if parameter)
    kept = [
        (_one_spelling(name), _one_spelling(value))
        for name, _, value in pairs
        if not _TRACKING_PARAMETER.fullmatch(name)
    ]
    parameters = "&".join(map("=".join, sorted(kept, key=lambda pair: pair[0])))
    return f"{origin_of(canonical)}/{'/'.join(path_segments(canonical))}?{parameters}"


def link_key(url: str) -> str | None:
    """Return the canonical URL without scheme, ``www.`` and last slash, which people vary freely.

    Stories store these keys as terms, so they must stay as they are.
    """
    if plain := _PLAIN_LINK.fullmatch(url):
        return plain[1]
    canonical = canonical_url(url if "://" in url else f"https://{url}")
    if canonical is None:
        return None
    path, mark, query = canonical.partition("://")[2].removeprefix("www.").partition("?")
    return f"{path.removesuffix('/')}{mark}{query}"


def page_key(url: str) -> str | None:
    """Return a key that the usual spellings of one page share, as ``/`` and ``/index.html`` do."""
    address, mark, query = url.partition("?")
    return link_key(f"{_INDEX_PAGE.sub('/', address)}{mark}{query}")


def permalink_key(url: str) -> str:
    """Return a key that a post's link keeps from one fetch of its feed to the next.

    The fragment counts, since the posts of one page differ in nothing else. No parameter that
    is named like a session id does, whatever its value.
    """
    address, mark, fragment = url.partition("#")
    key = link_key(_NAMED_LIKE_A_SESSION.sub("", address)) if "://" in address else None
    return f"{key}{mark}{fragment}" if key else url


def without_noise(references: str) -> str:
    """Strip links as written, one a line, of what may differ from one visitor to the next.

    It is for comparing pages, so it also drops tokens whose names it does not know.
    """
    if "=" not in references and "(" not in references:
        return references
    return _ANY_TOKEN.sub("=", _NOISE_IN_QUERY.sub("", _NOISE_IN_PATH.sub("", references)))


def origin_of(url: str) -> str:
    """Return ``scheme://host[:port]`` of a canonical URL."""
    return url[: url.index("/", 8)]


def authority_of(url: str) -> str:
    """Return ``host[:port]`` of a canonical URL."""
    return url.split("/", 3)[2]


def host_of(url: str) -> str:
    """Return the host of a canonical URL, without its port or an IPv6 address's brackets."""
    authority = authority_of(url)
    return authority[1 : authority.index("]")] if "[" in authority else authority.partition(":")[0]


def path_and_query(url: str) -> tuple[str, str]:
    path, _, query = url[url.index("/", 8) :].partition("?")
    return path, query


def path_segments(url: str) -> list[str]:
    """Split a canonical URL's path into segments, in which ``Q&A`` and ``Q%26A`` are the same."""
    return [_one_spelling(segment) for segment in path_and_query(url)[0][1:].split("/")]


def _one_spelling(text: str) -> str:
    return quote(unquote_to_bytes(text.encode(errors="backslashreplace")), safe="")


def _to_resolve(reference: str, base: str | None) -> tuple[str, str | None]:
    reference = reference.partition("#")[0].strip(_PADDING)[: _LONGEST_REFERENCE + 1]
    if base is not None and reference and reference[0] != "?" and not reference.endswith(":"):
        # Only the folder matters now, so that a site's pages share their entries in the cache.
        base = base[: base.partition("?")[0].rfind("/") + 1]
    return reference, base


@lru_cache(maxsize=8192)
def _resolve(reference: str, base: str | None, encoding: str, as_linked: bool) -> str | None:
    if len(reference) > _LONGEST_REFERENCE:
        return None
    parts = _REFERENCE.fullmatch(_LINE_BREAKS.sub("", reference))
    assert parts is not None
    base_scheme = base.partition(":")[0] if base else ""
    scheme = (parts[1] or base_scheme).lower()
    path, query = parts[2].replace("\\", "/"), parts[3]
    if scheme not in _DEFAULT_PORTS:
        return None
    if base is None or scheme != base_scheme or path.startswith("//"):
        written, _, path = path.lstrip("/").partition("/")
        origin, path = _origin(scheme, written), f"/{path}"
        if origin is None:
            return None
    else:
        origin = origin_of(base)
        base_path, base_query = path_and_query(base)
        if not path:
            path, query = base_path, base_query or None if query is None else query
        elif path[0] != "/":
            path = base_path[: base_path.rfind("/") + 1] + path
    query = query and _escaped(query, "utf-8" if encoding.startswith("utf") else encoding)
    if not as_linked:
        query = _in_order(query) if query else None
    return f"{origin}{_path(path, as_linked)}{'' if query is None else f'?{query}'}"


@lru_cache(maxsize=1024)
def _origin(scheme: str, authority: str) -> str | None:
    parts = _AUTHORITY.fullmatch(authority.rpartition("@")[2])
    if parts is None or (host := _host(parts[1])) is None:
        return None
    port = int(parts[2]) if parts[2] else _DEFAULT_PORTS[scheme]
    if not 0 < port < 65536:
        return None
    return f"{scheme}://{host}" if port == _DEFAULT_PORTS[scheme] else f"{scheme}://{host}:{port}"


def _host(written: str) -> str | None:
    try:
        if written.startswith("["):
            return f"[{ipaddress.IPv6Address(written[1:-1]).compressed}]"
        host = written.lower().removesuffix(".")
        if not host.isascii():
            # The standard library's codec is IDNA 2003, which sends straße.de to strasse.de.
            import idna

            host = idna.encode(host, uts46=True).decode()
    except ValueError:
        return None
    return host if len(host) < 254 and _HOST.fullmatch(host) else None


def _path(path: str, as_linked: bool) -> str:
    if not _PLAIN.fullmatch(path):
        path = _escaped(path, "utf-8")
        path = path if as_linked else _NOISE_IN_PATH.sub("", path)
    if "/." not in path:
        return path
    written = path.split("/")[1:]
    segments: list[str] = []
    for segment in written:
        if segment == "..":
            del segments[-1:]
        elif segment != ".":
            segments.append(segment)
    if written[-1] in (".", ".."):
        segments.append("")
    return "/" + "/".join(segments)


def _in_order(query: str) -> str | None:
    kept = (each for each in query.split("&") if each and not _NOISE_PARAMETER.fullmatch(each))
    return "&".join(sorted(kept, key=lambda parameter: parameter.partition("=")[0])) or None


def _escaped(text: str, encoding: str) -> str:
    quoted = quote(text, safe=_KEPT_AS_WRITTEN, encoding=encoding, errors="backslashreplace")
    return _ESCAPE.sub(_one_escape, quoted) if "%" in quoted else quoted


def _one_escape(escape: re.Match[str]) -> str:
    character = chr(int(escape[1], 16))
    return character if _UNRESERVED.match(character) else escape[0].upper()
