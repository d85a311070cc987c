"""Reads a phrase index: from a page to its entries, and from an entry to its pages."""

import unicodedata
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

import sqlalchemy as sa

from nextpoll.phrases.delivery import page_index
from warehouse.bulk import among
from warehouse.database import Connection
from warehouse.phrases.sites import ENTRY_COLUMNS, Site, entry_of
from warehouse.tables.phrases import glossary_entries, indexed_pages, page_phrases

_OF_PAGE = sa.and_(
    page_phrases.c.site_key == indexed_pages.c.site_key,
    page_phrases.c.page_number == indexed_pages.c.page_number,
)
_OF_ENTRY = sa.and_(
    glossary_entries.c.site_key == indexed_pages.c.site_key,
    glossary_entries.c.revision == indexed_pages.c.revision,
    glossary_entries.c.number == page_phrases.c.entry_number,
)
_MATCHES = indexed_pages.join(page_phrases, _OF_PAGE).join(glossary_entries, _OF_ENTRY)


class IndexTotals(NamedTuple):
    pages: int
    pages_with_phrases: int
    entries: int
    entries_found: int
    matches: int


def totals(connection: Connection, site: Site) -> IndexTotals:
    def count(table: sa.Table, *columns: str, **where: int) -> int:
        counted = sa.func.count(*(table.c[name].distinct() for name in columns))
        query = sa.select(counted).select_from(table).filter_by(site_key=site.key, **where)
        return connection.execute(query).scalar_one()

    return IndexTotals(
        pages=count(indexed_pages),
        pages_with_phrases=count(page_phrases, "page_number"),
        entries=count(glossary_entries, revision=site.revision),
        entries_found=count(page_phrases, "entry_number"),
        matches=count(page_phrases),
    )


def matches(site: Site) -> sa.Select[Any]:
    """Select the URL, phrase and explanation of every match."""
    return (
        sa.select(indexed_pages.c.url, glossary_entries.c.phrase, glossary_entries.c.explanation)
        .select_from(_MATCHES)
        .where(indexed_pages.c.site_key == site.key)
        .order_by(indexed_pages.c.url, glossary_entries.c.phrase)
    )


def pages_with(
    connection: Connection, site: Site, phrase: str, limit: int | None = None
) -> list[str]:
    """List the URLs of the pages that contain an entry, named by any of its forms in any case."""
    query = (
        matches(site)
        .with_only_columns(indexed_pages.c.url)
        .where(_is_entry(connection, site, phrase, str.__eq__))
        .order_by(None)
    )
    return list(connection.scalars(query.distinct().order_by(indexed_pages.c.url).limit(limit)))


def commonest_entries(
    connection: Connection, site: Site, containing: str = "", limit: int = 200
) -> list[sa.Row[Any]]:
    """List the phrase, explanation and number of pages of the entries that occur."""
    entry = (glossary_entries.c.phrase, glossary_entries.c.explanation)
    query = (
        matches(site)
        .with_only_columns(*entry, sa.func.count())
        .where(
            _is_entry(connection, site, containing, str.__contains__) if containing else sa.true()
        )
        .group_by(*entry)
        .order_by(None)
        .order_by(sa.func.count().desc(), *entry)
    )
    return list(connection.execute(query.limit(limit)))


def _is_entry(
    connection: Connection, site: Site, typed: str, fits: Callable[[str, str], bool]
) -> sa.ColumnElement[bool]:
    """Select the entries with a phrase or form that fits what was typed, in any case or spacing."""
    entry, wanted = glossary_entries.c, _folded(typed)
    query = sa.select(entry.number, entry.phrase, entry.forms)
    numbers = [
        number
        for number, phrase, forms in connection.execute(
            query.filter_by(site_key=site.key, revision=site.revision)
        )
        if any(fits(_folded(spelling), wanted) for spelling in (phrase, *forms.splitlines()))
    ]
    return among(connection, entry.number, numbers)


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'").split())


def page_indexes(
    connection: Connection, site: Site, page_id: str | None = None
) -> Iterator[tuple[str, bytes]]:
    """Yield the id and JSON of every page's index, or of one. URLs may share an id."""
    query = (
        sa.select(
            indexed_pages.c.page_id, indexed_pages.c.url, page_phrases.c.inflections, *ENTRY_COLUMNS
        )
        .outerjoin_from(indexed_pages, page_phrases, _OF_PAGE)
        .outerjoin(glossary_entries, _OF_ENTRY)
        .where(indexed_pages.c.site_key == site.key)
        .order_by(indexed_pages.c.page_id, indexed_pages.c.url, page_phrases.c.entry_number)
    )
    if page_id is not None:
        query = query.where(indexed_pages.c.page_id == page_id)
    result = connection.execute(query, execution_options={"yield_per": 5000})
    for name, group in groupby(result, lambda row: row.page_id):
        rows = list(group)
        found = {entry_of(row): row.inflections.splitlines() for row in rows if row.phrase}
        yield name, page_index(rows[0].url, found.items())
