"""Tells entries that were taken out of a feed from those that scrolled out of it."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from nextpoll.times import WEEK

_FEW = 3
# The share of neighbours that must be in order of time, for a feed to count as ordered by it.
_ORDERED = 0.75


def vanished(
    before: Sequence[str], now: Sequence[str], times: Mapping[str, int | None]
) -> list[str]:
    """Return the ids that left from among others that stay. ``times`` has those of ``before``.

    Nothing is concluded of a feed that is ranked or shuffled, whose entries come and go, nor
    when most of its entries vanish at once, as they do when a site is rebuilt.
    """
    present = set(now)
    staying = [each for each in before if each in present]
    direction = _direction([time for each in before if (time := times.get(each)) is not None])
    if not staying or direction is None:
        return []
    stayed = set(staying)
    staying_now = [each for each in now if each in stayed]
    if direction > 0:
        before, staying, staying_now = before[::-1], staying[::-1], staying_now[::-1]
    if not direction and staying != staying_now:
        return []
    # An entry that an update brought to the top says nothing about the ones that it passed.
    anchors = staying[: staying.index(staying_now[-1]) + 1]
    if direction and _ends_with_a_pin([times.get(each) for each in anchors]):
        anchors.pop()
    # Without dates, either end may be the one at which entries scroll out.
    start = 0 if direction else before.index(anchors[0])
    oldest = min((time for each in anchors if (time := times.get(each)) is not None), default=0)
    gone = [
        each
        for each in before[start : before.index(anchors[-1])]
        if each not in present and (times.get(each) or oldest) >= oldest
    ]
    return gone if len(gone) <= max(_FEW, len(staying)) else []


def _direction(times: Sequence[int]) -> int | None:
    """Return -1 for newest first, 1 for oldest first, 0 for no telling, and None for neither."""
    steps = [later > earlier for earlier, later in pairwise(times) if later != earlier]
    if not steps:
        return 0
    rising = sum(steps) / len(steps)
    return 1 if rising >= _ORDERED else -1 if 1 - rising >= _ORDERED else None


def _ends_with_a_pin(times: Sequence[int | None]) -> bool:
    """Tell whether the last entry is far older than the others, and so is kept there for good."""
    *others, last = times
    dated = [time for time in others if time is not None]
    if last is None or not dated:
        return False
    return min(dated) - last > max(4 * WEEK, 10 * (max(dated) - min(dated)))
