"""What the focused crawler keeps of a page: its words, and its place in the site."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache

import orjson
from selectolax.lexbor import LexborHTMLParser, LexborNode

from nextpoll.errors import NextpollError
from nextpoll.webpages.documents import Document, parse_html
from nextpoll.webpages.urls import canonical_url
from nextpoll.webpages.visible_text import visible_text

MAX_TEXT_CHARACTERS = 100_000
MAX_LINKS = 5000
_MAX_HEADINGS = 50
_MAX_CLASSES = 300
_LEVELS_AROUND_A_LINK = 16
_FORMAT = 1

_MAIN = "main,[role=main]"
_SURROUNDINGS = (
    "nav,aside,footer,[role=navigation],[role=banner],[role=contentinfo],[role=complementary],"
    "body>header,.navheader,.navfooter,.docnav,.sidebar,#sidebar,#footer,#header"
)
_UP = 'link[rel~="up" i][href],a[rel~="up" i][href],a[accesskey="u" i][href]'
_BREADCRUMBS = (
    '[class*="breadcrumb" i],[id*="breadcrumb" i],[aria-label*="breadcrumb" i],'
    '[itemtype$="BreadcrumbList"]'
)
_LISTS = frozenset({"ul", "ol", "dl", "li", "table", "nav", "section"})

_Target = Callable[[LexborNode], str | None]


@dataclass(frozen=True)
class PageContent:
    url: str
    title: str = ""
    headings: str = ""
    # The main text, one block a line.
    text: str = ""
    # The rest of the visible text: menus, breadcrumbs, footers.
    surroundings: str = ""
    # The anchor text of each link that may be followed, in the order of the page.
    links: dict[str, str] = field(default_factory=dict)
    # Positions in ``links`` that share a list, a table or a menu.
    lists: list[list[int]] = field(default_factory=list)
    # The page above this one, by an "up" link or by breadcrumbs.
    parent: str | None = None
    # The class names in use, which tell one template from another.
    markup: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class CrawledSite:
    """What a topic's crawl has seen, by URL: enough to simulate another."""

    pages: dict[str, PageContent]
    seeds: dict[str, bool]
    redirects: dict[str, str]

    def with_pages(self, more: list[PageContent]) -> "CrawledSite":
        return replace(self, pages={page.url: page for page in more} | self.pages)


def read_page(url: str, document: Document) -> PageContent:
    tree = parse_html(document.html)
    base_node = tree.css_first("base[href]")
    base = (base_node and canonical_url(base_node.attrs["href"] or "", url)) or url
    resolve = cache(lambda reference: canonical_url(reference, base) if reference else None)

    def target(node: LexborNode) -> str | None:
        return resolve((node.attrs["href"] or "").partition("#")[0])

    followed = [link for link in document.links if not link.nofollow][:MAX_LINKS]
    links = {link.url: link.anchor for link in followed}
    lists = _lists(tree, target, {link: position for position, link in enumerate(links)})
    parent = next((above for above in map(target, _ways_up(tree)) if above and above != url), None)
    classes = {node.attrs["class"] or "" for node in tree.css("[class]")}
    main = _main_part(tree)
    headings = "\n".join(node.text()[:200] for node in main.css("h1,h2,h3")[:_MAX_HEADINGS])
    text = visible_text(main) or document.text
    blocks = set(text.split("\n"))
    surroundings = "\n".join(block for block in document.text.split("\n") if block not in blocks)
    return PageContent(
        url=url,
        title=document.title or "",
        headings=headings,
        text=text[:MAX_TEXT_CHARACTERS],
        surroundings=surroundings[:MAX_TEXT_CHARACTERS],
        links=links,
        lists=lists,
        parent=parent,
        markup=sorted(set(" ".join(classes).split()))[:_MAX_CLASSES],
    )


def pack(**groups: list[PageContent]) -> bytes:
    """Pack groups of pages as compressed JSON, which names its format."""
    return zlib.compress(orjson.dumps({"format": _FORMAT, "groups": groups}), 1)


def unpack(packed: bytes) -> dict[str, list[PageContent]]:
    stored = orjson.loads(zlib.decompress(packed))
    if stored["format"] != _FORMAT:
        raise NextpollError("A newer nextpoll stored this topic's pages. Upgrade to read them.")
    return {
        name: [PageContent(**each) for each in group] for name, group in stored["groups"].items()
    }


def _main_part(tree: LexborHTMLParser) -> LexborHTMLParser:
    if main := tree.css_first(_MAIN):
        tree = LexborHTMLParser(main.html or "")
    # Inner nodes first. Some layouts give a wrapper of the whole page a name like "sidebar".
    for node in reversed(tree.css(_SURROUNDINGS)):
        if node.tag not in ("html", "body") and not node.css_first("h1"):
            node.decompose()
    return tree


def _ways_up(tree: LexborHTMLParser) -> Iterator[LexborNode]:
    yield from tree.css(_UP)
    trails = (node for node in tree.css(_BREADCRUMBS) if node.tag not in ("html", "body"))
    if trail := next(trails, None):
        yield from reversed(trail.css("a[href]"))


def _lists(tree: LexborHTMLParser, target: _Target, positions: dict[str, int]) -> list[list[int]]:
    members: dict[int, set[int]] = {}
    for link in tree.css("a[href]"):
        if (position := positions.get(target(link) or "")) is None:
            continue
        node = link.parent
        for _ in range(_LEVELS_AROUND_A_LINK):
            if node is None:
                break
            if node.tag in _LISTS:
                members.setdefault(node.mem_id, set()).add(position)
            node = node.parent
    distinct = dict.fromkeys(tuple(sorted(each)) for each in members.values() if len(each) >= 3)
    return [list(each) for each in distinct]
