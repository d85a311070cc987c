"""A report as plain data, and its rendering to one HTML page that needs no network or script.

All text is escaped, so fetched text can go anywhere.
"""

import base64
import hashlib
import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import polars as pl

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Format = str | Callable[[Any], str]
"""A format specification such as ``".0%"``, or a function such as ``duration``."""

_PANEL_INCHES = 4.4


@dataclass(frozen=True)
class Table:
    """A table shows a frame's rows.

    ``columns`` maps the columns to show to their headings; by default all, as they are named.
    Rows whose first cell is in ``highlight`` stand out. The cells of a column ``feed_id`` are
    marked, so that a deleted feed's name can be taken out of the page.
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

    @property
    def is_wide(self) -> bool:
        """Tell whether its columns would not fit side by side on a phone."""
        count = len(self.headings)
        return count > 5 or (count > 3 and any(len(c) > 20 for row in self.rows() for c in row))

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
class Panel:
    """A chart that is narrow enough for a phone. ``draw`` gets its axes and nothing but ``data``.

    It is also written as ``figures/NAME.svg``, beside its data in ``figures/NAME.csv``.
    """

    name: str
    title: str
    data: pl.DataFrame
    draw: "Callable[[Axes, pl.DataFrame], object]"
    height: float = 3.6

    @property
    def key(self) -> str:
        """Return a digest that is the same for panels that look the same."""
        content = f"{self.name}\n{self.title}\n{self.data.write_csv()}"
        return hashlib.sha256(content.encode()).hexdigest()[:16]

    def chart(self) -> Chart:
        from nextpoll.reports.charts import plot

        with plot(height=self.height, width=_PANEL_INCHES) as (figure, (axes,)):
            self.draw(axes, self.data)
            figure.suptitle(self.title, size=10, weight="bold")
        return Chart(figure, self.title)

    def markdown(self) -> str:
        return self.chart().markdown()


@dataclass(frozen=True)
class Panels:
    """Panels under one caption: side by side where there is room, and else one under the other."""

    panels: Sequence[Panel]
    caption: str


@dataclass(frozen=True)
class Terms:
    """Explains the words that what follows uses."""

    meanings: Mapping[str, str]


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


Block = str | Table | Chart | Panels | Terms | Facts | Notice | Heading | Folded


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

    def files(self, drawn: MutableMapping[str, str] | None = None) -> dict[str, bytes]:
        """Render the page, and each panel's figure and data, by their paths.

        ``drawn`` has the SVG of panels by their keys. Those that it lacks are drawn and added.
        """
        from nextpoll.reports.charts import image

        drawn, files = {} if drawn is None else drawn, {}
        blocks = [*self.answer, *(block for section in self.sections for block in section.blocks)]
        for panel in _panels(blocks):
            if (key := panel.key) not in drawn:
                drawn[key] = image(panel.chart().figure).decode()
            files[f"figures/{panel.name}.svg"] = drawn[key].encode()
            files[f"figures/{panel.name}.csv"] = panel.data.write_csv().encode()
        return {**files, "index.html": self._page(files).encode()}

    def html(self) -> str:
        return self.files()["index.html"].decode()

    def _page(self, files: Mapping[str, bytes]) -> str:
        import jinja2

        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("nextpoll.reports", "."),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.filters["kind"] = lambda block: type(block).__name__
        templates.filters["inline"] = lambda path: base64.b64encode(files[path]).decode()
        return templates.get_template("page.html").render(report=self)


def _panels(blocks: Sequence[Block]) -> Iterator[Panel]:
    for block in blocks:
        if isinstance(block, Panels):
            yield from block.panels
        elif isinstance(block, Folded):
            yield from _panels(block.blocks)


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
