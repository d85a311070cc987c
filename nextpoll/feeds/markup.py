"""Turns a publisher's bytes into an XML tree, in linear time."""

import codecs
import contextlib
import re
from collections.abc import Callable
from xml.sax.saxutils import escape

from lxml import etree

from nextpoll.notes import Notes
from nextpoll.post_text import REFERENCE, character, fit_for_xml

Element = etree._Element

MAX_DEPTH = 256  # libxml2's own limit.
MAX_TAGS = 2_000_000
MAX_ENTITY_CHARACTERS = 1_000_000

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    b"<\0": "utf-16-le",
    b"\0<": "utf-16-be",
}
# What publishers mean by these labels.
_SUPERSETS = {"iso8859-1": "cp1252", "gb2312": "gb18030", "shift_jis": "cp932", "euc_kr": "cp949"}
_DECLARED = re.compile(rb"""<\?xml[^>]{0,100}encoding\s*=\s*["']([\w.:-]+)""")
_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)

_ENTITY_DECLARATION = re.compile(r"""<!ENTITY\s+(%?)\s*(\S+)\s+(?:"([^"]*)"|'([^']*)')?""")
_NAMED_REFERENCE = re.compile(r"&([A-Za-z_][\w.-]{0,63});")
_PREDEFINED = {"amp", "lt", "gt", "quot", "apos"}
_HALF_A_CHARACTER = re.compile(
    r"&#(?:x0*d[89a-f]\w\w|0*5(?:529[6-9]|5[3-9]\d\d|6\d{3}|7[0-2]\d\d|73[0-3]\d|734[0-3]));", re.I
)
_DAMAGE = re.compile(
    rf"(<!\[CDATA\[.*?(?:\]\]>|\Z)|<!--.*?(?:-->|\Z))|{REFERENCE.pattern}|&|<(?![A-Za-z_/!?])",
    re.DOTALL,
)
_TEXT_TAGS = "title|description|summary|content|content:encoded"
_RAW_HTML = re.compile(
    rf"(<({_TEXT_TAGS})(?:\s[^<>]*)?(?<!/)>)((?:[^<]++|<(?!/?(?:{_TEXT_TAGS})[\s>]|!\[))*+)(?=</\2>)"
)


class UnreadableError(Exception):
    """A document cannot be read. The message is a clause that says why."""


class WrongKindError(UnreadableError):
    """The document is something else, such as a web page."""


def decoded(body: bytes, content_type: str = "", notes: Notes | None = None) -> str:
    """Decode a document. Labels lie, and valid UTF-8 is hardly an accident, so it comes first."""
    for mark, encoding in _MARKS.items():
        if body.startswith(mark):
            return body.decode(encoding, "replace")
    if b"\x1b$" not in body:  # ISO 2022, which passes for ASCII.
        with contextlib.suppress(UnicodeDecodeError):
            return body.decode("utf-8-sig")
    declared = [label.decode() for label in _DECLARED.findall(body[:1024])]
    for label in (*declared, *_CHARSET.findall(content_type)):
        with contextlib.suppress(LookupError, ValueError):
            name = codecs.lookup(label).name
            if not name.startswith(("utf", "ascii", "punycode", "idna")):
                return body.decode(_SUPERSETS.get(name, name), "replace")
    text, notes = body.decode("utf-8-sig", "replace"), notes or Notes()
    outside_ascii, broken = len(text) - len(text.encode("ascii", "ignore")), text.count("\ufffd")
    if outside_ascii > 2 * broken or not broken:
        notes.add("A byte that is not UTF-8 was replaced", count=broken)
        return text
    notes.add("It is not UTF-8 and names no other encoding, so it was read as Windows-1252")
    return body.decode("cp1252", "replace")


def parse_xml(
    text: str, roots: str, notes: Notes, repair: Callable[[str], str] | None = None
) -> Element:
    """Parse the first element whose name matches the pattern ``roots``, repaired if need be."""
    start = re.search(rf"<((?:\w{{1,20}}:)?(?:{roots}))[\s>]", text)
    if not start or re.search("<html|<!doctype html", text[: start.start()], re.IGNORECASE):
        raise WrongKindError("it is another kind of document")
    if text.count("<") > MAX_TAGS:
        raise UnreadableError(f"it has more than {MAX_TAGS:,} tags")
    # The parser never sees the prolog, so it expands no entity and loads nothing.
    document = _with_entities(text[start.start() :], text[: start.start()])
    try:
        return _tree(document, recover=False)
    except (etree.XMLSyntaxError, ValueError):
        try:
            notes.add("Its XML is broken, and was repaired")
            mended = repair(document) if repair else _repaired(document, start[1], notes)
            return _tree(mended, recover=True)
        except etree.XMLSyntaxError:
            raise UnreadableError("its XML is broken beyond repair") from None


def _tree(document: str, recover: bool) -> Element:
    parser = etree.XMLParser(
        recover=recover, resolve_entities=False, remove_comments=True, remove_pis=True
    )
    try:
        root = etree.fromstring(document.encode(), parser)
    finally:
        for error in parser.error_log:
            if "Excessive depth" in error.message:
                raise UnreadableError(f"it is nested more than {MAX_DEPTH} deep")
            if error.type_name == "ERR_RESOURCE_LIMIT":
                raise UnreadableError("one of its texts is larger than 10 MB")
    if root is None:
        raise UnreadableError("its XML is broken beyond repair")
    return root


def _with_entities(document: str, prolog: str) -> str:
    """Write out the plain entities, and refuse those that build on others or on files."""
    values = {}
    for declared in _ENTITY_DECLARATION.finditer(prolog):
        if declared[1]:
            continue  # A parameter entity: old feeds name the list of HTML's entities so.
        value = declared[3] if declared[3] is not None else declared[4]
        if value is None or set(_NAMED_REFERENCE.findall(value)) - _PREDEFINED:
            raise UnreadableError("it declares nested or external entities")
        values[declared[2]] = value
    if not values:
        return document
    added = sum(len(values.get(name, "")) for name in _NAMED_REFERENCE.findall(document))
    if added > MAX_ENTITY_CHARACTERS:
        raise UnreadableError(f"its entities expand to over {MAX_ENTITY_CHARACTERS:,} characters")
    return _NAMED_REFERENCE.sub(lambda found: values.get(found[1], found[0]), document)


def _repaired(document: str, root: str, notes: Notes) -> str:
    end = document.rfind(f"</{root}")
    if end < 0:
        # Cut short. Half an entry would be stored for good, so only whole ones are kept.
        end = max(document.rfind(f"</{tag}>") for tag in ("item", "entry"))
        if end < 0:
            raise UnreadableError("it is cut short")
        notes.add("It is cut short, and only its whole entries were read")
    document = fit_for_xml(document[: document.find(">", end) + 1 or None])
    # Even in what only looks like a comment, these would come out as text that is not Unicode.
    document = _HALF_A_CHARACTER.sub("\ufffd", document)
    document = _DAMAGE.sub(lambda found: found[1] or mended_reference(found), document)
    return _RAW_HTML.sub(lambda found: found[1] + found[3].replace("<", "&lt;"), document)


def mended_reference(reference: re.Match[str]) -> str:
    """Write a reference of HTML's, or a bare ``&`` or ``<``, as XML takes it."""
    return escape(fit_for_xml(character(reference)), {'"': "&quot;"})
