"""The report on a topic's sweep of the band."""

import polars as pl

from nextpoll.reports.charts import plot
from nextpoll.reports.page import Chart, Facts, Report, Section, Table

_COLUMNS = {
    "setting": "Method and band",
    "precision": "Precision",
    "recall": "Recall",
    "questions": "Questions",
    "harvest_rate": "Harvest rate",
    "fetches": "Fetches",
    "fetches_to_90": "Fetches to 90% recall",
}
_SHARES = ("precision", "recall", "harvest_rate")
_PLOTTED = ("precision", "recall", "questions", "harvest_rate")
_BAND = pl.format("{}–{}", "low", "high")


def band_table(sweep: pl.DataFrame) -> Table:
    named = sweep.with_columns(setting=pl.format("{} {}", "method", _BAND))
    formats = dict.fromkeys(_SHARES, ".3f")
    return Table(named, "", _COLUMNS, formats, named.filter("in_use")["setting"].to_list())


def band_chart(sweep: pl.DataFrame) -> Chart:
    methods = sweep.with_columns(band=_BAND).partition_by("method")
    across = len(_PLOTTED)
    with plot(across, len(methods), height=5.2, sharex="col", sharey="row") as (figure, grid):
        for line, rows in enumerate(methods):
            panels = grid[line * across : (line + 1) * across]
            colours = ["C1" if in_use else "C0" for in_use in rows["in_use"]]
            for column, axes in zip(_PLOTTED, panels, strict=True):
                bars = axes.barh(rows["band"], rows[column], color=colours)
                axes.bar_label(bars, fmt="%.2f" if column in _SHARES else "%d", padding=2, size=8)
                axes.set_title(_COLUMNS[column])
                axes.margins(x=0.25)
                axes.grid(False)
            panels[0].set_ylabel(f"Band of the {rows['method'][0]} method")
    return Chart(figure, "What each band costs and gives. The band in use is orange.")


def band_report(topic: str, sweep: pl.DataFrame, known: int, relevant: int) -> Report:
    own = sweep.row(by_predicate=pl.col("in_use"), named=True)
    facts = {_COLUMNS[name]: f"{own[name]:.0%}" for name in _SHARES}
    return Report(
        title=f"The topic {topic}: how often to ask",
        answer=[
            f"With the {own['method']} method and the band {own['low']:g} to {own['high']:g}:",
            Facts({**facts, "Questions": f"{own['questions']:,}"}),
        ],
        sections=[Section("Other bands", [band_chart(sweep), band_table(sweep)])],
        footer=f"Each row is a crawl simulated from the topic's seeds, over its pages and the "
        f"{known:,} with a known answer. Recall counts all {relevant:,} relevant ones among "
        "those, reached or not. The harvest rate is the share of fetches that were relevant.",
    )
