"""Shows a report's tables and charts in Dagster's UI."""

import dagster as dg

from nextpoll.reports.page import Chart, Table


def shown(block: Table | Chart) -> dg.MarkdownMetadataValue:
    return dg.MetadataValue.md(block.markdown())
