"""The text that a visitor sees on a page, block by block."""

from selectolax.lexbor import LexborHTMLParser, LexborNode

_UNSEEN_NAMES = (
    "script,style,template,noscript,noframes,noembed,iframe,object,canvas,audio,video,"
    "datalist,title,desc,metadata,rp,rt"
)
_HIDDEN = (
    '[hidden]:not([hidden="until-found"]),[style*="display:none" i],[style*="display: none" i]'
)
# CSS selectors. The script that marks phrases in a browser is given these same two.
UNSEEN = f"{_UNSEEN_NAMES},{_HIDDEN}"
BLOCKS = (
    "address,article,aside,blockquote,button,caption,center,dd,details,dialog,dir,div,dl,dt,"
    "fieldset,figcaption,figure,footer,form,h1,h2,h3,h4,h5,h6,header,hgroup,hr,legend,li,main,"
    "menu,nav,ol,optgroup,option,p,pre,search,section,select,summary,svg,table,td,text,textarea,"
    "th,tr,ul"
)
# A selector puts every element to each of its names in turn, so names are looked up here instead.
_UNSEEN_TAGS, _BLOCK_TAGS = frozenset(_UNSEEN_NAMES.split(",")), frozenset(BLOCKS.split(","))
_BREAK = "\u2029"  # The paragraph separator.


def visible_text(document: LexborHTMLParser | LexborNode) -> str:
    """Return a page's text with a line per block. Inline tags join; ``<br>`` is a space.

    This changes ``document``: read links and metadata first, or pass a clone.
    """
    root = document.body if isinstance(document, LexborHTMLParser) else document
    if root is None:
        return ""
    _remove(root, root.css(_HIDDEN))
    unseen = []
    for node in root.traverse():
        if (tag := node.tag) in _BLOCK_TAGS:
            node.insert_before(_BREAK)
            node.insert_after(_BREAK)
        elif tag == "br":
            node.insert_after(" ")
        elif tag in _UNSEEN_TAGS:
            unseen.append(node)
    _remove(root, unseen)
    blocks = filter(None, map(str.split, root.text().split(_BREAK)))
    return "\n".join(map(" ".join, blocks))


def _remove(root: LexborNode, nodes: list[LexborNode]) -> None:
    # Inner nodes first, and never the root: some pages hide their body until a script has run.
    for node in reversed(nodes):
        if node.mem_id != root.mem_id:
            node.decompose()
