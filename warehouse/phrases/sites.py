"""Sites, their glossaries, and what their sitemaps say."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from nextpoll.errors import NextpollError
from nextpoll.phrases import matching
from nextpoll.phrases.glossary import Case, GlossaryEntry
from nextpoll.phrases.revisits import Hints
from nextpoll.webpages.documents import fingerprint
from nextpoll.webpages.sitemaps import Listing
from nextpoll.webpages.urls import origin_of
from warehouse.database import Connection, insert, insert_rows, upsert
from warehouse.tables.phrases import glossary_entries, page_hints, sites

ENTRY_COLUMNS = [
    glossary_entries.c[name] for name in ("phrase", "explanation", "case_rule", "forms")
]
_JSON_COLUMNS = ("arguments", "registered_origins", "page_origins")


@dataclass(frozen=True)
class Site:
    key: int
    name: str
    owner: str
    url: str
    arguments: dict[str, Any]
    registered_origins: list[str]
    page_origins: list[str]
    found_by: str | None
    crawled_at: int | None
    revision: int
    digest: str | None
    lemmas: str | None
    indexed_revision: int

    @property
    def origins(self) -> set[str]:
        """The origins whose pages may load this site's indexes, with or without ``www.``."""
        named = {origin_of(self.url), *self.registered_origins, *self.page_origins}
        bare = {origin.replace("://www.", "://") for origin in named}
        return bare | {origin.replace("://", "://www.") for origin in bare}


def all_sites(connection: Connection) -> list[Site]:
    query = sa.select(sites).order_by(sites.c.owner, sites.c.name)
    return [_site_of(row) for row in connection.execute(query)]


def find_site(connection: Connection, name: str, *, lock: bool = False) -> Site | None:
    query = sa.select(sites).where(sites.c.name == name)
    row = connection.execute(query.with_for_update(key_share=True) if lock else query).first()
    return _site_of(row) if row else None


def site_named(connection: Connection, name: str, *, lock: bool = False) -> Site:
    if site := find_site(connection, name, lock=lock):
        return site
    raise NextpollError(
        f"There is no site {name!r}. Start one with: nextpoll index URL --glossary FILE"
    )


def add_site(connection: Connection, name: str, owner: str, url: str) -> None:
    values = {"name": name, "owner": owner, "url": url}
    connection.execute(insert(connection, sites).values(values).on_conflict_do_nothing())


def update_site(connection: Connection, site_key: int, **values: Any) -> None:
    stored = {name: json.dumps(v) if name in _JSON_COLUMNS else v for name, v in values.items()}
    connection.execute(sites.update().where(sites.c.key == site_key).values(stored))


def store_glossary(
    connection: Connection, name: str, entries: Sequence[GlossaryEntry], lemmas: str | None
) -> bool:
    """Make these the site's entries, and say whether that changes anything."""
    site = site_named(connection, name, lock=True)
    rows = [
        (each.phrase, each.explanation, each.case.value, "\n".join(each.forms)) for each in entries
    ]
    digest = hashlib.sha256(json.dumps([matching.VERSION, lemmas, rows]).encode()).hexdigest()
    if digest == site.digest:
        return False
    revision = site.revision + 1
    columns = ["site_key", "revision", "number", "folded_phrase", *(c.name for c in ENTRY_COLUMNS)]
    numbered = [(site.key, revision, n, row[0].casefold(), *row) for n, row in enumerate(rows)]
    insert_rows(connection, glossary_entries, columns, numbered)
    update_site(connection, site.key, revision=revision, digest=digest, lemmas=lemmas)
    return True


def stored_glossary(connection: Connection, site: Site) -> list[GlossaryEntry]:
    query = (
        sa.select(*ENTRY_COLUMNS)
        .filter_by(site_key=site.key, revision=site.revision)
        .order_by(glossary_entries.c.number)
    )
    return [entry_of(row) for row in connection.execute(query)]


def entry_of(row: sa.Row[Any]) -> GlossaryEntry:
    return GlossaryEntry(
        row.phrase, row.explanation, Case(row.case_rule), (*row.forms.splitlines(),)
    )


def store_hints(
    connection: Connection, site_key: int, hints: Mapping[str, Listing | Hints]
) -> None:
    """Store what the sitemaps say of each canonical URL."""
    rows = [
        {"url_hash": fingerprint(url), "changefreq": h.changefreq, "modified_at": h.modified_at}
        for url, h in hints.items()
    ]
    upsert(connection, page_hints, [{"site_key": site_key, **row} for row in rows])


def forget_hints(connection: Connection, site_key: int) -> None:
    """Blank the hints, so that one which the sitemaps no longer give spares no page."""
    blank = {"changefreq": None, "modified_at": None}
    connection.execute(page_hints.update().filter_by(site_key=site_key).values(blank))


def hints_for(connection: Connection, site_key: int, url: str) -> Hints:
    query = sa.select(*(page_hints.c[name] for name in Hints._fields))
    row = connection.execute(query.filter_by(site_key=site_key, url_hash=fingerprint(url))).first()
    return Hints(**row._mapping) if row else Hints()


def mark_fetched(connection: Connection, site_key: int, urls: Iterable[str]) -> None:
    connection.execute(
        page_hints.update()
        .where(
            page_hints.c.site_key == site_key, page_hints.c.url_hash.in_([*map(fingerprint, urls)])
        )
        .values(fetched_modified_at=page_hints.c.modified_at)
    )


def _site_of(row: sa.Row[Any]) -> Site:
    return Site(**row._asdict() | {name: json.loads(row._mapping[name]) for name in _JSON_COLUMNS})
