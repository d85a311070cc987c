import polars as pl

from nextpoll.reports.charts import plot
from nextpoll.reports.page import Chart, Facts, Folded, Notice, Report, Section, Table
from nextpoll.times import duration

MARKUP = "<script>$x^</script>"


def test_markup_in_any_block_stays_text():
    with plot() as (figure, (axes,)):
        axes.set_title(MARKUP)
    table = Table(pl.DataFrame({MARKUP: [MARKUP]}), MARKUP)
    blocks = [MARKUP, Notice(MARKUP), Facts({MARKUP: MARKUP}), Chart(figure, MARKUP), table]

    html = Report(MARKUP, blocks, [Section(MARKUP, [Folded(MARKUP, blocks)])], MARKUP).html()

    assert "<script" not in html
    assert "&lt;script&gt;" in html
    assert "<script" not in table.markdown().replace("\\<", "")


def test_cells_are_formatted_and_missing_values_are_dashes():
    frame = pl.DataFrame({"delay": [4757.0, None], "requests": [12345, 7]})

    assert Table(frame, formats={"delay": duration}).rows() == [["1h 19m", "12,345"], ["–", "7"]]
