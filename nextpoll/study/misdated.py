"""Leaves out posts whose date cannot be true, and for which first sight is no stand-in."""

from collections.abc import Callable

import polars as pl

from nextpoll.times import DAY


def without_strays(snapshot: pl.DataFrame, warn: Callable[[str], None]) -> pl.DataFrame:
    """Leave out the misdated posts that were first seen over a day after all other posts.

    In an old file, such a post would count from the day of the import. The years of silence before
    it would flatter every adaptive policy, and the result would change from day to day.
    """
    time = pl.col("time")
    misdated = (time != pl.col("published_at")).fill_null(False)
    stray = misdated & (time > time.filter(~misdated).max() + DAY).fill_null(False)
    strays = snapshot.select(stray).to_series()
    if not strays.any():
        return snapshot
    warn(
        "Posts with an impossible date that were first seen long after all others are not "
        f"replayed: {strays.sum():,}."
    )
    return snapshot.filter(~strays)
