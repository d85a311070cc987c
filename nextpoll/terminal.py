"""Tells the person at the terminal what is going on, and lays out tables for them."""

import sys
from collections.abc import Sequence


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def warn(message: str) -> None:
    say(f"Warning: {message}")


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Write rows as lines, with their cells in columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
