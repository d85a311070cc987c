"""Stores what a batch of visits found: pages, links, feeds and observations."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import orjson
import sqlalchemy as sa

from nextpoll.crawling.outcomes import LIVE_OUTCOMES, Outcome, PageChange
from nextpoll.crawling.visits import StoredPage, Visit
from nextpoll.webpages.documents import Link
from warehouse.crawling.frontier import Frontier
from warehouse.database import Connection, chunks, insert_rows, record_from, storable
from warehouse.tables.crawling import crawl_urls, links, page_feeds, page_observations, pages


class PageStore:
    def __init__(self, crawl_key: int, pass_number: int, keeps_text: bool) -> None:
        self._crawl_key, self._pass_number, self._keeps_text = crawl_key, pass_number, keeps_text
        self._ours = pages.c.crawl_key == crawl_key
        # "+ 0" keeps the planner on the index of hashes, away from reading the whole crawl.
        self._ours_by_hash = pages.c.crawl_key + 0 == crawl_key

    def stored(self, connection: Connection, numbers: Sequence[int]) -> dict[int, StoredPage]:
        names = [field.name for field in fields(StoredPage)]
        query = sa.select(pages.c.number, *(pages.c[name] for name in names))
        return {
            row.number: record_from(StoredPage, row)
            for chunk in chunks(numbers)
            for row in connection.execute(query.where(self._ours, pages.c.number.in_(chunk)))
        }

    def is_in_a_mirror(self, connection: Connection, visit: Visit) -> bool:
        """Tell whether it is the second duplicate in a row. One may still lead somewhere new."""
        number = visit.entry.parent_number
        if visit.outcome != Outcome.DUPLICATE or number is None:
            return False
        parent = self.stored(connection, [number]).get(number)
        return parent is not None and parent.outcome == Outcome.DUPLICATE

    def links_from(self, connection: Connection, numbers: Sequence[int]) -> dict[int, list[Link]]:
        target = (crawl_urls.c.crawl_key == links.c.crawl_key) & (
            crawl_urls.c.number == links.c.target_number
        )
        query = (
            sa.select(links.c.source_number, crawl_urls.c.url, links.c.anchor, links.c.nofollow)
            .add_columns(crawl_urls.c.address)
            .join_from(links, crawl_urls, target)
            .where(links.c.crawl_key == self._crawl_key)
            .order_by(links.c.source_number, links.c.target_number)
        )
        found: dict[int, list[Link]] = {number: [] for number in numbers}
        for chunk in chunks(numbers):
            rows = connection.execute(query.where(links.c.source_number.in_(chunk))).all()
            for number, url, anchor, nofollow, address in rows:
                found[number].append(Link(url, anchor, bool(nofollow), address))
        return found

    def store(self, connection: Connection, visits: Sequence[Visit], frontier: Frontier) -> None:
        """Store the visits and mark duplicates. The frontier must have their targets loaded."""
        fresh = [visit for visit in visits if visit.has_new_page]
        self._remove(connection, [visit for visit in fresh if visit.stored])
        self._mark_duplicates(connection, [visit for visit in fresh if visit.outcome == Outcome.OK])
        for visit in fresh:
            if visit.redirect_url:
                visit.same_as_number = frontier[visit.redirect_url].number
        key = self._crawl_key
        live = [
            (visit.entry.number, visit.document)
            for visit in fresh
            if visit.document and visit.outcome in LIVE_OUTCOMES
        ]
        rows: dict[sa.Table, list[tuple[Any, ...]]] = {
            pages: [self._page_row(visit) for visit in fresh],
            links: [
                (key, number, frontier[link.url].number, link.anchor, int(link.nofollow))
                for number, document in live
                for link in document.links
            ],
            page_feeds: [
                (key, number, position, *feed)
                for number, document in live
                for position, feed in enumerate(document.feeds)
            ],
            page_observations: [
                (key, visit.entry.number, self._pass_number, visit.at, visit.status, change.value)
                for visit in visits
                if (change := visit.change)
            ],
        }
        for table, new in rows.items():
            insert_rows(connection, table, table.columns.keys(), new)
        self._confirm(connection, [v for v in visits if v.change is PageChange.UNCHANGED])
        self._spread_soft_404s(connection, fresh)

    def _page_row(self, visit: Visit) -> tuple[Any, ...]:
        document, stored = visit.document, visit.stored
        head = (
            self._crawl_key,
            visit.entry.number,
            visit.status,
            str(visit.outcome),
            visit.same_as_number,
            document.content_hash if document else None,
            storable(visit.etag),
            storable(visit.last_modified),
            visit.at,
            stored.changed_at if stored and visit.change is PageChange.UNCHANGED else visit.at,
        )
        if document is None:
            return (*head, None, None, None, None, None)
        return (
            *head,
            document.title,
            document.description,
            orjson.dumps(document.features).decode(),
            orjson.dumps(document.metadata).decode(),
            document.text if self._keeps_text else None,
        )

    def _remove(self, connection: Connection, visits: Sequence[Visit]) -> None:
        """Make way for the new versions of pages."""
        for chunk in chunks([visit.entry.number for visit in visits]):
            for number in (pages.c.number, links.c.source_number, page_feeds.c.number):
                table = number.table
                connection.execute(
                    table.delete().where(table.c.crawl_key == self._crawl_key, number.in_(chunk))
                )
        for visit in visits:
            if visit.stored and visit.stored.outcome == Outcome.OK and not _stays_original(visit):
                self._promote_a_duplicate(connection, visit.stored.content_hash)

    def _promote_a_duplicate(self, connection: Connection, content_hash: int | None) -> None:
        copies = sa.and_(
            self._ours_by_hash,
            pages.c.content_hash == content_hash,
            pages.c.outcome == Outcome.DUPLICATE,
        )
        heirs = connection.scalars(sa.select(pages.c.number).where(copies)).all()
        if heirs:
            connection.execute(pages.update().where(copies).values(same_as_number=min(heirs)))
            connection.execute(
                pages.update()
                .where(self._ours, pages.c.number == min(heirs))
                .values(outcome=Outcome.OK, same_as_number=None)
            )

    def _mark_duplicates(self, connection: Connection, visits: Sequence[Visit]) -> None:
        hashes = {visit: visit.document.content_hash for visit in visits if visit.document}
        query = sa.select(pages.c.content_hash, pages.c.number).where(
            self._ours_by_hash, pages.c.outcome == Outcome.OK
        )
        originals = {
            content_hash: number
            for chunk in chunks(hashes.values())
            for content_hash, number in connection.execute(
                query.where(pages.c.content_hash.in_(chunk))
            )
        }
        # A page that was the original so far stays so; otherwise the one found first is.
        for visit in sorted(
            hashes, key=lambda visit: (not _stays_original(visit), visit.entry.number)
        ):
            original = originals.setdefault(hashes[visit], visit.entry.number)
            if original != visit.entry.number:
                visit.outcome, visit.same_as_number = Outcome.DUPLICATE, original

    def _confirm(self, connection: Connection, unchanged: Sequence[Visit]) -> None:
        standing = [visit for visit in unchanged if visit.stored_page_stands]
        if standing:
            connection.execute(
                pages.update()
                .where(self._ours, pages.c.number == sa.bindparam("visited"))
                .values(fetched_at=sa.bindparam("at")),
                [{"visited": visit.entry.number, "at": visit.at} for visit in standing],
            )

    def _spread_soft_404s(self, connection: Connection, visits: Sequence[Visit]) -> None:
        """Mark the copies of an error page that were stored before the host gave itself away."""
        hashes = {
            visit.document.content_hash
            for visit in visits
            if visit.document and visit.outcome == Outcome.SOFT_404
        }
        if not hashes:
            return
        connection.execute(
            pages.update()
            .where(
                self._ours_by_hash,
                pages.c.content_hash.in_(hashes),
                pages.c.outcome.in_([Outcome.OK, Outcome.DUPLICATE]),
            )
            .values(outcome=Outcome.SOFT_404, same_as_number=None)
        )


def _stays_original(visit: Visit) -> bool:
    was_original = visit.stored is not None and visit.stored.outcome == Outcome.OK
    return was_original and visit.outcome == Outcome.OK and visit.change is PageChange.UNCHANGED
