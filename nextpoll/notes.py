"""Counts what a reader skipped, repaired or assumed, so that none of it happens in silence."""

_LONGEST_EXAMPLE = 60


class Notes:
    """Keeps each kind of remark once, with its count and its first example."""

    def __init__(self, most_kinds: int = 20) -> None:
        self._most_kinds = most_kinds
        self._kinds: dict[str, tuple[int, str]] = {}

    def add(self, remark: str, example: str = "", count: int = 1) -> None:
        """Count a remark, which is a sentence without its full stop."""
        if remark not in self._kinds and len(self._kinds) >= self._most_kinds:
            remark, example = "There were further remarks", remark
        if count:
            before, first = self._kinds.get(remark, (0, example[:_LONGEST_EXAMPLE]))
            self._kinds[remark] = before + count, first

    def sentences(self) -> list[str]:
        return [_sentence(remark, *found) for remark, found in self._kinds.items()]


def _sentence(remark: str, count: int, example: str) -> str:
    shown = repr(example) if example else ""
    if count > 1:
        return f"{remark} ({count:,} times{f', first {shown}' if shown else ''})."
    return f"{remark}{f' ({shown})' if shown else ''}."
