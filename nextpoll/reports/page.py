"""A report as plain data, and its rendering to one HTML page that needs no network or script.

All text is escaped, so fetched text can go anywhere.
"""

import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import polars as pl

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Format = str | Callable[[Any], str]
"""A format specification such as ``".0%"``, or a function such as ``duration``."""


@dataclass(frozen=True)
class Table:
    """A table shows a frame's rows.

    ``columns`` maps the columns to show to their headings; by default all, as they are named.
    Rows whose first cell is in ``highlight`` stand out.
    """

    frame: pl.DataFrame
    caption: str = ""
    columns: Mapping[str, str] | None = None
    formats: Mapping[str, Format] = field(default_factory=dict)
    highlight: Collection[str] = ()

    @property
    def headings(self) -> Mapping[str, str]:
        return self.columns or {
            name: name.replace("_", " ").capitalize() for name in self.frame.columns
        }

    @property
    def numeric(self) -> list[bool]:
        return [self.frame[name].dtype.is_numeric() for name in self.headings]

    def rows(self) -> list[list[str]]:
        return [
            [_cell(row[name], self.formats.get(name)) for name in self.headings]
            for row in self.frame.iter_rows(named=True)
        ]

    def markdown(self, most_rows: int = 40) -> str:
        """Render it for Dagster's metadata."""
        rule = ["--:" if numeric else "--" for numeric in self.numeric]
        head, *body = (
            [re.sub(r"([^\w\s.,%])", r"\\\1", " ".join(cell.split())) for cell in row]
            for row in [list(self.headings.values()), *self.rows()[:most_rows]]
        )
        return "\n".join(f"| {' | '.join(row)} |" for row in [head, rule, *body])


@dataclass(frozen=True)
class Chart:
    """A chart is a figure with a caption, which says what to see and is its text alternative."""

    figure: "Figure"
    caption: str

    def url(self, kind: str = "svg") -> str:
        from nextpoll.reports.charts import data_url

        return data_url(self.figure, kind)

    def markdown(self) -> str:
        """Render it for Dagster's metadata."""
        return f"![chart]({self.url('png')})"


@dataclass(frozen=True)
class Facts:
    """A row of large figures, each under its label."""

    values: Mapping[str, str]


@dataclass(frozen=True)
class Notice:
    text: str


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Folded:
    """Detail that is hidden until the reader opens it."""

    title: str
    blocks: Sequence["Block"]


Block = str | Table | Chart | Facts | Notice | Heading | Folded


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Report:
    """A report opens with its ``answer`` in plain words. Its ``footer`` names the sources."""

    title: str
    answer: Sequence[Block]
    sections: Sequence[Section]
    footer: str = ""

    def html(self) -> str:
        import jinja2

        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("nextpoll.reports", "."),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.filters["kind"] = lambda block: type(block).__name__
        return templates.get_template("page.html").render(report=self)


def _cell(value: Any, format_: Format | None) -> str:
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return "–"
    if format_ is not None:
        return format(value, format_) if isinstance(format_, str) else format_(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"
    return str(value)
