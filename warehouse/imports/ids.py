"""Repairs ids where that is safe, refuses rounded ones, and derives missing ones."""

from pathlib import Path

import polars as pl
from xxhash import xxh3_64_hexdigest

from nextpoll.errors import NextpollError
from warehouse.reading.typed import SPREADSHEET_DIGITS

# How R, pandas and databases write "nothing".
NOTHING = ["NA", "N/A", "#N/A", "NaN", "nan", "NaT", "<NA>", "NULL", "null", "None", "\\N"]

_ROUNDED = r"^[0-9](?:[.,][0-9]+[eE]\+?|[eE]\+)[0-9][0-9]?$|^[0-9]{16,}\.0+$"
_TELLING_ZEROS = 6  # By chance, one file in a million.
_PERMALINK = r"facebook\.com/.+/posts/|instagram\.com/p/|(twitter|x)\.com/.+/status/"
_REMEDIES = {
    "post_id": "or add --id-column none to derive ids from time and text",
    "feed_id": "or choose another column with --feed-column",
}


def repaired(ids: pl.Series) -> pl.Series:
    """Undo ``12.0`` from a column of floats, and ``="12"`` from a guard against them."""
    if not ids.str.contains_any([".0", "="]).any():
        return ids
    return ids.str.replace(r'^(?:([0-9]{1,15})\.0|="(\w+)")$', "${1}${2}")


def is_rounded(ids: pl.Expr) -> pl.Expr:
    return ids.str.contains(_ROUNDED)


def refuse_rounded(rows: pl.DataFrame, path: Path) -> None:
    for column, remedy in _REMEDIES.items():
        ids = rows.select("row", id=column)
        rounded = ids.filter(is_rounded(pl.col("id")))
        for row, value in (rounded if rounded.height else _zero_padded(ids)).head(1).iter_rows():
            raise NextpollError(
                f"{path}, row {row}: the {column} {value!r} was rounded by a spreadsheet, and its "
                f"digits are lost. Export the file again with that column as text, {remedy}."
            )


def _zero_padded(ids: pl.DataFrame) -> pl.DataFrame:
    """Return the long numbers, if they all have only zeros beyond a spreadsheet's precision."""
    long = ids.filter(pl.col("id").str.len_bytes() > SPREADSHEET_DIGITS)
    long = long.filter(pl.col("id").str.contains(r"^[0-9]+$"))
    tails = long["id"].str.slice(SPREADSHEET_DIGITS)
    if tails.str.contains("[1-9]").any():
        return ids.clear()
    zeros = long["id"].unique().str.len_bytes() - SPREADSHEET_DIGITS
    return long if zeros.sum() >= _TELLING_ZEROS else ids.clear()


def look_alikes(feed_ids: pl.Series) -> list[list[str]]:
    """Group the ids that differ only in letter case, width, or an @ or full stop around them."""
    ids = feed_ids.drop_nulls().unique().sort().to_frame("id")
    plain = pl.col("id").str.normalize("NFKC").str.to_lowercase().str.strip_chars("@./")
    groups = ids.group_by(plain.alias("plain"), maintain_order=True).agg("id")["id"]
    return groups.filter(groups.list.len() > 1).to_list()


def derived_ids(posts: pl.DataFrame) -> pl.Series:
    """Derive ids from time and content alone, so that a post has the same id in every file.

    These are stored: changing the recipe would double every post that is imported again.
    """
    url = pl.col("url")
    everything = pl.concat_str(pl.col("title", "text", "url").fill_null(""), separator="\x1f")
    # A permalink stays the same when the text is edited between two exports.
    content = pl.when(url.str.contains(_PERMALINK)).then(url).otherwise(everything)
    contents = posts.select(content.str.replace_all(r"\s\s+|[^\S ]", " ")).to_series()
    digests = {
        text: "" if text == "\x1f\x1f" else f"-{xxh3_64_hexdigest(text.encode())[:12]}"
        for text in contents.unique()
    }
    times = posts["published_at"].fill_null(posts["first_seen_at"]).cast(pl.String)
    return "t" + times + contents.replace_strict(digests, return_dtype=pl.String)
