"""Recognises the markup on which any conforming HTML parser takes quadratic time or memory."""

import re
from itertools import accumulate

MAX_NESTING = 20_000
_MAX_REOPENINGS = 10_000_000
_FEW_TAGS = 3_000

_NESTING_TAG = re.compile(
    r"<(/?)(?!(?:p|li|d[dt]|t[dhr]|option|[bh]r|img|input|meta|link|a|wbr)\b)[a-z][^<>]*(?<!/)>",
    re.IGNORECASE | re.ASCII,
)
_FORMATTING_TAG = re.compile(
    # The lookahead only saves time: most tags are none of these.
    r"</?+(?=[bisucefnt])(?:[bisu]|big|code|em|font|nobr|s(?:mall|trike|trong)|tt)\b[^<>]*+>",
    re.IGNORECASE | re.ASCII,
)


def nesting_hazard(html: str) -> str | None:
    """Say in a clause what would make the HTML too slow to parse, if anything would."""
    tags = html.count("<")
    if tags <= _FEW_TAGS:
        return None
    if tags > 2 * MAX_NESTING:
        depths = accumulate(-1 if closing else 1 for closing in _NESTING_TAG.findall(html))
        if max(depths, default=0) > MAX_NESTING:
            return f"its elements are nested over {MAX_NESTING:,} deep"
    # Each new block opens all unclosed formatting elements again, up to three of a kind.
    formatting = _FORMATTING_TAG.findall(html)
    unclosed = len(formatting) - 2 * "".join(formatting).count("</")
    if min(unclosed, 3 * len(set(formatting))) * tags > _MAX_REOPENINGS:
        return f"it leaves {unclosed:,} formatting elements unclosed"
    return None
