"""The text that a visitor sees on a page, block by block."""

from selectolax.lexbor import LexborHTMLParser, LexborNode

# CSS selectors. The script that marks phrases in a browser is given these same two.
UNSEEN = (
    "script,style,template,noscript,noframes,noembed,iframe,object,canvas,audio,video,"
    'datalist,title,desc,metadata,rp,rt,[hidden]:not([hidden="until-found"]),'
    '[style*="display:none" i],[style*="display: none" i]'
)
BLOCKS = (
    "address,article,aside,blockquote,button,caption,center,dd,details,dialog,dir,div,dl,dt,"
    "fieldset,figcaption,figure,footer,form,h1,h2,h3,h4,h5,h6,header,hgroup,hr,legend,li,main,"
    "menu,nav,ol,optgroup,option,p,pre,search,section,select,summary,svg,table,td,text,textarea,"
    "th,tr,ul"
)
_BREAK = "\u2029"  # The paragraph separator.


def visible_text(document: LexborHTMLParser | LexborNode) -> str:
    """Return a page's text with a line per block. Inline tags join; ``<br>`` is a space.

    This changes ``document``: read links and metadata first, or pass a clone.
    """
    root = document.body if isinstance(document, LexborHTMLParser) else document
    if root is None:
        return ""
    # Inner nodes first, and never the root: some pages hide their body until a script has run.
    for node in reversed(root.css(UNSEEN)):
        if node.mem_id != root.mem_id:
            node.decompose()
    for node in root.css("br"):
        node.insert_after(" ")
    for node in root.css(BLOCKS):
        node.insert_before(_BREAK)
        node.insert_after(_BREAK)
    blocks = filter(None, map(str.split, root.text().split(_BREAK)))
    return "\n".join(map(" ".join, blocks))
