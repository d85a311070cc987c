"""Runs a sampling spider in the test's own process, and reads what it stored."""

import sqlalchemy as sa

from scrapers.crawling.arguments import Strategy, sample_arguments
from scrapers.crawling.breadth_first import BreadthFirstSpider, MultiSeedSpider
from scrapers.crawling.random_walk import RandomWalkSpider
from tests.support.spiders import run_here
from warehouse.exports import find_export

SPIDERS = dict(zip(Strategy, (BreadthFirstSpider, MultiSeedSpider, RandomWalkSpider), strict=True))


def sample(workspace, *seeds, strategy="bfs", name="default", spider=None, said=None, **options):
    given = {"seeds": seeds, "delay": 0, **options}
    arguments = sample_arguments(name, Strategy(strategy), given, {})
    return run_here(workspace, spider or SPIDERS[strategy], arguments, said)


def exported(workspace, table, name="default"):
    export = find_export(table)
    with workspace.database.read() as connection:
        rows = export.rows(connection, name)
        rows = connection.execute(rows) if isinstance(rows, sa.Select) else rows
        return [dict(zip(export.columns, row, strict=True)) for row in rows]


def by_url(workspace, table, column, name="default", under=""):
    """One column of an export by URL, or by what is left of the URL after ``under``."""
    rows = exported(workspace, table, name)
    found = {row["url"].removeprefix(under): row[column] for row in rows}
    assert len(found) == len(rows)
    return found
