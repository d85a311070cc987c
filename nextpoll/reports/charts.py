"""Draws Matplotlib figures in one style, as SVG for reports and as PNG for Dagster's UI."""

import base64
import io
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, LogLocator, NullLocator

from nextpoll.arrays import Floats
from nextpoll.times import DAY, HOUR, MINUTE, duration

ACCENT = "#0b62c4"
MUTED = "#8a94a0"
# Okabe and Ito's colours, which colour-blind readers can tell apart, and four more.
PALETTE = (
    *(ACCENT, "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222", "#b5a800"),
    *("#7b4fb3", "#8c564b", "#00666b", MUTED),
)

_STYLE: Any = {
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.parse_math": False,  # Labels hold users' text, in which $ is a dollar sign.
    "axes.prop_cycle": matplotlib.cycler(color=PALETTE),  # type: ignore[attr-defined]
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "#e8ebef",
    "legend.frameon": False,
    "legend.fontsize": 9,
    "svg.fonttype": "none",
    "svg.hashsalt": "nextpoll",
}
_DURATION_TICKS = (
    *(1, 10, MINUTE, 3 * MINUTE, 10 * MINUTE, 30 * MINUTE, HOUR, 3 * HOUR, 8 * HOUR),
    *(DAY, 3 * DAY, 7 * DAY, 30 * DAY, 365 * DAY),
)


class _Canvas(FigureCanvasBase):
    """Lays out a thread's figures with one renderer, which remembers the size of each label."""

    def get_renderer(self) -> RendererAgg:
        return _renderer(threading.get_ident(), self.figure.dpi)


@lru_cache(8)
def _renderer(_thread: int, dpi: float) -> RendererAgg:
    return RendererAgg(1, 1, dpi)  # type: ignore[no-untyped-call]


@contextmanager
def plot(
    columns: int = 1, rows: int = 1, *, height: float = 3.8, width: float = 9.6, **subplots: Any
) -> Iterator[tuple[Figure, list[Axes]]]:
    """Open a figure with its axes. Draw inside the ``with``, since the style holds only there."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(width, height), layout="constrained")
        _Canvas(figure)
        yield figure, list(figure.subplots(rows, columns, squeeze=False, **subplots).flat)


def log_ticks(axis: Axis, sparse: bool = False) -> None:
    """Put plain numbers on an axis that is logarithmic already."""
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1,) if sparse or high >= 500 * low else (1, 2, 5)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axis.set_minor_locator(NullLocator())


def duration_ticks(axis: Axis, every: int = 1) -> None:
    """Put minutes, hours and days on a logarithmic axis of seconds."""
    axis.set_major_locator(FixedLocator(_DURATION_TICKS[::every]))
    axis.set_major_formatter(FuncFormatter(lambda value, _: duration(value)))
    axis.set_minor_locator(NullLocator())


def legend_below(axes: Axes, columns: int = 2) -> None:
    handles, labels = axes.get_legend_handles_labels()
    axes.figure.legend(handles, labels, loc="outside lower center", ncols=columns, columnspacing=1)


def heatmap(
    axes: Axes, values: Floats, rows: Sequence[str], columns: Sequence[str], **image: Any
) -> Any:
    """Draw a labelled grid, and return its image for a colour bar."""
    drawn = axes.imshow(values, aspect="auto", interpolation="none", **{"cmap": "Blues", **image})
    slanted = max(map(len, columns), default=0) > 3
    style: Any = {"rotation": 60, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    axes.set_xticks(range(len(columns)), columns, fontsize=9, **style)
    axes.set_yticks(range(len(rows)), rows, fontsize=9)
    axes.grid(False)
    return drawn


def image(figure: Figure, kind: str = "svg") -> bytes:
    """Render the figure as ``svg`` or ``png``. The same figure gives the same bytes."""
    buffer = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # The browser draws the text, with fonts that Matplotlib does not know of.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        # With a layout still to be done, saving would first draw everything once for nothing.
        if layout := figure.get_layout_engine():
            layout.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(buffer, format=kind, dpi=90, metadata={"Date": None})
    return buffer.getvalue()


def data_url(figure: Figure, kind: str = "svg") -> str:
    media_type = "image/svg+xml" if kind == "svg" else f"image/{kind}"
    return f"data:{media_type};base64,{base64.b64encode(image(figure, kind)).decode()}"
