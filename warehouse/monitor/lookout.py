"""Looks for everything that sets off an alert, each kind only as often as it can have changed."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache, partial

from nextpoll.monitor.rules import AlertKind
from nextpoll.times import HOUR, MINUTE
from warehouse.database import Connection
from warehouse.datasets import dataset_revision
from warehouse.monitor import events, lapses, surges
from warehouse.monitor.alerts import Alert, read_alerts, watched_datasets
from warehouse.monitor.events import AlertEvent
from warehouse.monitor.matches import take_matches
from warehouse.search.index import OpenIndex, Patience, open_index
from warehouse.stories.groupings import find_grouping, open_grouping
from warehouse.workspace import Workspace

_SECONDS_BETWEEN_LOOKS = {
    AlertKind.JUMP: 4,
    AlertKind.STORY: 20,
    AlertKind.FAILING: 15,
    AlertKind.SILENT: 10 * MINUTE,
}


class Lookout:
    """All that it remembers only saves work, so a new one may take over at any time."""

    def __init__(self, workspace: Workspace, patience: Patience = Patience.BRIEF) -> None:
        self._workspace, self._database, self._patience = workspace, workspace.database, patience
        self._last: dict[Hashable, object] = {}
        # By key: each alert as it was when it was last judged, when that was, and the cause.
        self._looks: dict[int, tuple[Alert | None, int, int]] = {}

    def look_at_posts(self, now: int) -> bool:
        """Run the saved queries over a batch of each dataset, and say whether more may wait."""
        with self._database.read() as connection:
            revisions = {n: dataset_revision(connection, n) for n in watched_datasets(connection)}
        is_behind = False
        for dataset, revision in revisions.items():
            if self._last.get(dataset) != revision:
                has_more = take_matches(self._database, dataset, now)
                self._last[dataset] = None if has_more else revision
                is_behind |= has_more
        return is_behind

    def look_at_states(self, now: int) -> None:
        """Look for jumps, stories that take off, and feeds that fail or are silent."""
        with self._database.read() as connection:
            alerts = {
                n: read_alerts(connection, n, simple=False) for n in watched_datasets(connection)
            }
            # Stories grow in the index, of which the warehouse knows nothing.
            causes = {AlertKind.JUMP: events.newest_event(connection), AlertKind.STORY: now}
            causes |= dict.fromkeys(
                (AlertKind.FAILING, AlertKind.SILENT), lapses.newest_poll(connection)
            )
        for dataset, its_alerts in alerts.items():
            due = [alert for alert in its_alerts if self._is_due(alert, causes, now)]
            if due:
                looked = self._look_for(dataset, due, now)
                self._looks |= {a.key: (a, now, causes[a.rule.kind]) for a in looked}
        if self._last.get(events.forget_old) != now // HOUR:
            with self._database.write() as connection:
                events.forget_old(connection, now)
            self._last[events.forget_old] = now // HOUR

    def _is_due(self, alert: Alert, causes: Mapping[AlertKind, int], now: int) -> bool:
        """Tell whether its pause is over, and something has happened that could set it off."""
        was, looked_at, cause = self._looks.get(alert.key, (None, 0, 0))
        has_rested = abs(now - looked_at) >= _SECONDS_BETWEEN_LOOKS[alert.rule.kind]
        is_new = was != alert or (has_rested and cause != causes[alert.rule.kind])
        return is_new and not alert.is_paused

    def _look_for(self, dataset: str, alerts: Sequence[Alert], now: int) -> list[Alert]:
        """Return those of the alerts that could be judged."""
        if any(alert.rule.kind is AlertKind.STORY for alert in alerts):
            ask_for_stories(self._workspace, dataset)
        index = cache(partial(open_index, self._workspace, dataset, self._patience))
        new: list[AlertEvent] = []
        judged = []
        for alert in alerts:
            with self._database.read() as connection:
                if (found := self._events(connection, index, alert, now)) is not None:
                    new += events.unknown(connection, alert, found)
                    judged.append(alert)
        if new:
            with self._database.write() as connection:
                events.store_events(connection, dataset, new)
        return judged

    def _events(
        self, connection: Connection, index: Callable[[], OpenIndex], alert: Alert, now: int
    ) -> Iterable[AlertEvent] | None:
        kind, latest = alert.rule.kind, None
        if kind is AlertKind.FAILING:
            return lapses.failing_feeds(connection, alert, now)
        if kind is AlertKind.JUMP:
            count, latest = surges.counts_in_window(connection, alert, now)
            if count < alert.rule.at_least or self._last.get(alert.key) == (alert, latest):
                return ()
        if not index().is_whole:  # Without the past, everything would seem unusual.
            return None
        self._last[alert.key] = (alert, latest)
        look = {
            AlertKind.JUMP: surges.jump,
            AlertKind.STORY: surges.stories_taking_off,
            AlertKind.SILENT: lapses.silent_feeds,
        }[kind]
        return look(connection, index(), alert, now)


def ask_for_stories(workspace: Workspace, dataset: str) -> bool:
    """Have Dagster's sensor keep a dataset's stories current, unless it has no posts."""
    with workspace.database.read() as connection:
        if find_grouping(connection, dataset):
            return True
        if not dataset_revision(connection, dataset):
            return False
    with workspace.database.write() as connection:
        open_grouping(connection, dataset)
    return True
