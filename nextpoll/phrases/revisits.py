"""When a stored page is worth asking for again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nextpoll.crawling.periods import has_passed
from nextpoll.crawling.visits import StoredPage
from nextpoll.settings import RevisitSettings
from nextpoll.times import DAY, HOUR, MINUTE, WEEK

if TYPE_CHECKING:
    from nextpoll.scheduling.policy import Policy

# How often the schedule looks for sites that are due.
TICK = 15 * MINUTE

_CHANGEFREQ_SECONDS = {
    "always": 0,
    "hourly": HOUR,
    "daily": DAY,
    "weekly": WEEK,
    "monthly": 30 * DAY,
    "yearly": 365 * DAY,
    "never": float("inf"),
}


class Fetch(StrEnum):
    """Which stored pages a run asks for again. It always asks conditionally."""

    NONE = "none"
    DUE = "due"  # As scheduled runs do.
    CHANGED = "changed"  # All but those for which only lastmod can spare a download, and does.
    ALL = "all"


class Hints(NamedTuple):
    """What the sitemap says of a page, and what ``modified_at`` was at its last fetch."""

    changefreq: str | None = None
    modified_at: int | None = None
    fetched_modified_at: int | None = None


@dataclass(frozen=True)
class Revisits:
    settings: RevisitSettings
    fetch: Fetch
    # When the pass before this one began.
    last_pass_at: int | None = None

    def is_due(
        self, now: int, page: StoredPage, hints: Hints, changes: Callable[[], Sequence[int]]
    ) -> bool:
        """Say whether to ask. ``changes`` gives the times at which the page was new or changed."""
        fetched_at, scheduled = page.fetched_at, self.fetch is Fetch.DUE
        longest = int(self.settings.max_interval_days * DAY)
        # Counted from the start of its pass, or a page fetched late in one would sit out the next.
        since = min(fetched_at, self.last_pass_at or fetched_at)

        def is_older_than(period: float) -> bool:
            return has_passed(period, since, now, TICK)

        if scheduled and not is_older_than(self.settings.min_interval_hours * HOUR):
            return False
        # Many generators give a page's first date as its lastmod, so a validator knows better.
        has_validator = bool(page.etag or page.last_modified)
        if is_older_than(longest) or self.fetch is Fetch.ALL or (has_validator and not scheduled):
            return True
        if hints.modified_at is not None:
            # A bare date covers edits until its day ends, so look once more when it has.
            day_has_ended = fetched_at < hints.modified_at <= now
            return hints.modified_at != hints.fetched_modified_at or day_has_ended
        if not scheduled:
            return True
        if hints.changefreq in _CHANGEFREQ_SECONDS:
            return is_older_than(_CHANGEFREQ_SECONDS[hints.changefreq])
        times = np.array(changes(), dtype=np.int64)
        state = self._policy.new_state()
        return is_older_than(
            self._policy.advance(state, fetched_at + 1, times, len(times), longest=longest)
        )

    @cached_property
    def _policy(self) -> "Policy":
        from nextpoll.scheduling.registry import policy_named

        return policy_named(self.settings.policy)
