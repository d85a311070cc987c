import sqlalchemy as sa

from nextpoll.crawling.outcomes import UrlState
from warehouse.crawling.crawls import Crawl
from warehouse.crawling.exporting import crawl_export
from warehouse.crawling.frontier import PAGE_OF_URL
from warehouse.database import Connection
from warehouse.tables.crawling import crawl_urls, pages


def _rows(connection: Connection, crawl: Crawl) -> sa.Executable:
    url, others = crawl_urls.c, crawl_urls.alias()

    def url_numbered(number: sa.Column[int]) -> sa.ScalarSelect[str]:
        found = sa.select(others.c.url).where(
            others.c.crawl_key == crawl.key, others.c.number == number
        )
        return found.scalar_subquery()

    # What is still queued was not fetched because the pass stopped.
    reason = sa.case((url.state == UrlState.QUEUED, crawl.ending or "unfinished"), else_=url.reason)
    return (
        sa.select(
            url.url,
            url.state,
            reason,
            url.detail,
            url.depth,
            pages.c.status,
            pages.c.outcome,
            url_numbered(pages.c.same_as_number),
            url_numbered(url.parent_number),
            url.visits,
        )
        .select_from(crawl_urls.outerjoin(pages, PAGE_OF_URL))
        .where(url.crawl_key == crawl.key)
        .order_by(url.number)
    )


EXPORT = crawl_export(
    description="One row per URL that a crawl, site or topic knows: its fate, and the reason.",
    columns=(
        *("url", "state", "reason", "detail", "depth"),
        *("status", "outcome", "same_as_url", "parent_url", "visits"),
    ),
    types={"depth": int, "status": int, "visits": int},
    rows=_rows,
)
