"""Takes the names of deleted feeds out of a report that is written already."""

import base64
import html
import re
from collections.abc import Collection

_GONE = "(deleted)"
_CELL = re.compile(r"(?<= data-feed>)[^<]*")
_CHART = re.compile(r"(?<=data:image/svg\+xml;base64,)[\w+/=]+")
# The first release put the end of a feed's name into the title of a chart.
_TITLE = re.compile(r"(>(?:dormant|constant|random|bursty): )([^<]*)")
_TITLE_LENGTH = 24


def without_feeds(page: str, feed_ids: Collection[str]) -> str:
    ends = {feed_id[-_TITLE_LENGTH:] for feed_id in feed_ids}

    def chart(found: re.Match[str]) -> str:
        svg = base64.b64decode(found[0]).decode()
        svg = _TITLE.sub(lambda t: t[1] + _GONE if html.unescape(t[2]) in ends else t[0], svg)
        return base64.b64encode(svg.encode()).decode()

    page = _CELL.sub(lambda cell: _GONE if html.unescape(cell[0]) in feed_ids else cell[0], page)
    return _CHART.sub(chart, page)
