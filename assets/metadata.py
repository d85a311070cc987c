"""Shows reports, and their tables and charts, in Dagster's UI."""

from pathlib import Path
from urllib.parse import quote

import dagster as dg

from nextpoll.home import REPORTS_FOLDER, home_folder
from nextpoll.reports.page import Chart, Panel, Table

REPORTS_ROUTE = "/reports"


def shown(block: Table | Chart | Panel) -> dg.MarkdownMetadataValue:
    return dg.MetadataValue.md(block.markdown())


def link(report: Path) -> dg.UrlMetadataValue:
    """Return the address at which the UI serves a file that ``write_report`` wrote."""
    inside = report.relative_to(home_folder() / REPORTS_FOLDER).as_posix()
    return dg.MetadataValue.url(quote(f"{REPORTS_ROUTE}/{inside}"))
