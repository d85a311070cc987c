"""Where seeds and known answers come from: the user's files, and the pages crawled so far."""

from collections.abc import Iterator
from pathlib import Path

import sqlalchemy as sa

from nextpoll.crawling.outcomes import Outcome
from nextpoll.errors import NextpollError
from nextpoll.focus.seeds import KnownPage
from nextpoll.webpages.urls import seed_url
from warehouse.crawling.frontier import PAGE_OF_URL
from warehouse.database import Connection
from warehouse.reading import read_list, read_table
from warehouse.tables.crawling import crawl_urls, pages

_URL_NAMES = ["url", "urls", "link", "page", "address", "seed"]
_LABEL_NAMES = ["is_relevant", "relevance", "label", "answer"]
_LABELS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "relevant", "wahr", "ja"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "irrelevant", "falsch", "nein"), False),
}


def read_seeds(path: Path) -> list[str]:
    items = read_list(path, [*_URL_NAMES, "domain"])
    return [_url(path, item.row, item.text, as_typed=True) for item in items]


def read_answers(path: Path) -> dict[str, bool]:
    """Read a file of URLs and labels. Rows whose label is empty are left out."""
    columns = {"url": _URL_NAMES[1:], "relevant": _LABEL_NAMES}
    table = read_table(path, columns, required=columns, headerless=True).drop_nulls("relevant")
    answers: dict[str, bool] = {}
    for row, written, label in table.select("row", *columns).iter_rows():
        url, relevant = _url(path, row, written or ""), _LABELS.get(label.lower())
        if relevant is None:
            raise NextpollError(f"{path}, row {row}: {label!r} is no answer. Write true or false.")
        if answers.setdefault(url, relevant) != relevant:
            raise NextpollError(f"{path}, row {row}: {url} is both true and false. Keep one row.")
    if not answers:
        raise NextpollError(f"{path} has no answers. Give it rows of url,relevant.")
    return answers


def _url(path: Path, row: int, written: str, as_typed: bool = False) -> str:
    try:
        return seed_url(written, as_typed)
    except NextpollError as error:
        raise NextpollError(f"{path}, row {row}: {error}") from None


def known_pages(connection: Connection) -> Iterator[KnownPage]:
    """Yield the pages of all crawls, sites and topics, with as much text as each has kept."""
    query = (
        sa.select(crawl_urls.c.url, pages.c.title, pages.c.description, pages.c.text)
        .where(PAGE_OF_URL, pages.c.outcome == Outcome.OK, pages.c.content_hash.is_not(None))
        .execution_options(yield_per=500)
    )
    for url, title, description, text in connection.execute(query):
        yield KnownPage(url, title or "", f"{description or ''}\n{text or ''}")
