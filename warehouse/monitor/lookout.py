"""Looks for everything that sets off an alert, each kind only as often as it can have changed."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache, partial

from nextpoll.monitor.rules import Kind
from nextpoll.times import HOUR, MINUTE
from warehouse.database import Connection
from warehouse.datasets import dataset_revision
from warehouse.monitor import events, lapses, surges
from warehouse.monitor.alerts import Alert, read_alerts, watched_datasets
from warehouse.monitor.events import Event
from warehouse.monitor.index import OpenIndex, Patience, open_index
from warehouse.monitor.matches import take_matches
from warehouse.stories.groupings import find_grouping, open_grouping
from warehouse.workspace import Workspace

_SECONDS_BETWEEN_LOOKS = {Kind.JUMP: 2, Kind.STORY: 10, Kind.FAILING: 5, Kind.SILENT: 10 * MINUTE}


class Lookout:
    """All that it remembers only saves work, so a new one may take over at any time."""

    def __init__(self, workspace: Workspace, patience: Patience = Patience.BRIEF) -> None:
        self._workspace, self._database, self._patience = workspace, workspace.database, patience
        self._last: dict[Hashable, object] = {}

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
        for dataset, its_alerts in alerts.items():
            due = {
                alert: turn
                for alert in its_alerts
                if not alert.is_paused
                and self._last.get(alert.key)
                != (turn := (alert, now // _SECONDS_BETWEEN_LOOKS[alert.rule.kind]))
            }
            if due:
                self._last |= {alert.key: turn for alert, turn in due.items()}
                self._look_for(dataset, list(due), now)
        if self._last.get(events.forget_old) != now // HOUR:
            with self._database.write() as connection:
                events.forget_old(connection, now)
            self._last[events.forget_old] = now // HOUR

    def _look_for(self, dataset: str, alerts: Sequence[Alert], now: int) -> None:
        if any(alert.rule.kind is Kind.STORY for alert in alerts):
            ask_for_stories(self._workspace, dataset)
        index = cache(partial(open_index, self._workspace, dataset, self._patience))
        new: list[Event] = []
        for alert in alerts:
            with self._database.read() as connection:
                new += events.unknown(
                    connection, alert, self._events(connection, index, alert, now)
                )
        if new:
            with self._database.write() as connection:
                events.store_events(connection, dataset, new)

    def _events(
        self, connection: Connection, index: Callable[[], OpenIndex], alert: Alert, now: int
    ) -> Iterator[Event]:
        kind, state = alert.rule.kind, None
        if kind is Kind.FAILING:
            yield from lapses.failing_feeds(connection, alert, now)
            return
        if kind is Kind.JUMP:
            count, state = surges.counts_in_window(connection, alert, now)
            if count < alert.rule.at_least or self._last.get((kind, alert.key)) == (alert, state):
                return
        if not index().is_whole:  # Without the past, everything would seem unusual.
            del self._last[alert.key]
            return
        self._last[kind, alert.key] = (alert, state)
        look = {
            Kind.JUMP: surges.jump,
            Kind.STORY: surges.stories_taking_off,
            Kind.SILENT: lapses.silent_feeds,
        }[kind]
        yield from look(connection, index(), alert, now)


def ask_for_stories(workspace: Workspace, dataset: str) -> None:
    """Have Dagster's sensor group a dataset that has posts, and keep its stories current."""
    with workspace.database.read() as connection:
        if find_grouping(connection, dataset) or not dataset_revision(connection, dataset):
            return
    with workspace.database.write() as connection:
        open_grouping(connection, dataset)
