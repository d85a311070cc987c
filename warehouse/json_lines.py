"""Writes tables as JSON Lines for other programs."""

import polars as pl


def json_lines(frame: pl.DataFrame) -> str:
    lines = frame.write_ndjson()
    # Valid inside JSON strings, but many line readers would split a record at them.
    for separator in "\x85\u2028\u2029":
        lines = lines.replace(separator, f"\\u{ord(separator):04x}")
    return lines
