"""Keeps a spreadsheet from running CSV cells as formulas, in a way that can be undone."""

import polars as pl

# Apostrophes count as padding, so that a cell which starts with one comes back as it was.
_FORMULA = r"['\s]*[=+\-@]"
# These can call nothing, and scripts match on them as ids.
_NUMBER_OR_HANDLE = r"^(-\d+|@\w[\w.@-]*)$"


def defused(cells: pl.Expr) -> pl.Expr:
    risky = cells.str.contains(f"^{_FORMULA}") & ~cells.str.contains(_NUMBER_OR_HANDLE)
    return pl.when(risky).then("'" + cells).otherwise(cells).name.keep()


def restored(cells: pl.Series) -> pl.Series:
    if not cells.str.starts_with("'").any():
        return cells
    return cells.str.replace(f"^'({_FORMULA})", "${1}")
