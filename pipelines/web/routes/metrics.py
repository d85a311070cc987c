"""The health and the totals of every dataset, in Prometheus's text format."""

import time
from collections import defaultdict
from collections.abc import Iterator

from fastapi import APIRouter, Response

from pipelines.web.pages import WorkspaceParam
from warehouse.database import Connection
from warehouse.datasets import dataset_names
from warehouse.monitor import outbox
from warehouse.monitor.heartbeat import is_watched
from warehouse.monitor.pulse import read_pulse
from warehouse.monitor.totals import read_totals

router = APIRouter()

_MEANINGS = {
    "healthy": "1 unless collection has stopped or a feed keeps failing.",
    "collection_stopped": "1 if no poll has succeeded for long although feeds were due.",
    "pollers": "Pollers at work.",
    "feeds": "Feeds in each state.",
    "feeds_due": "Feeds that are due for a poll.",
    "feeds_failing": "Feeds whose last poll failed.",
    "feeds_keep_failing": "Feeds whose last three polls failed.",
    "last_poll_timestamp_seconds": "When a poll last succeeded.",
    "recent_gaps": "Spans of the last 7 days in which posts may have been missed.",
    "quota_remaining": "What is left of a platform's quota.",
    "requests_total": "Requests of the poller.",
    "failed_requests_total": "Requests of the poller that failed.",
    "posts_total": "New posts that polling has stored.",
    "timed_posts_total": "New posts whose delay could be measured.",
    "delay_seconds_total": "The sum of those posts' delays.",
    "alert_messages_waiting": "Messages of alerts that no channel has taken yet.",
    "watcher_running": "1 while 'nextpoll up' follows new posts for search and alerts.",
}
_TOTALS = {
    "requests_total": "requests",
    "failed_requests_total": "failed",
    "posts_total": "new_posts",
    "timed_posts_total": "timed_posts",
    "delay_seconds_total": "delay_seconds",
}
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})

Sample = tuple[str, dict[str, str], int]


@router.get("/metrics")
def metrics(workspace: WorkspaceParam) -> Response:
    now, stall = int(time.time()), workspace.config.polling.stall_seconds
    sums: dict[str, dict[str, int]] = {name: defaultdict(int) for name in _MEANINGS}
    sums["watcher_running"][""] = is_watched(workspace)
    with workspace.database.read() as connection:
        for dataset in dataset_names(connection):
            for name, labels, value in _samples(connection, dataset, now, stall):
                pairs = {"dataset": dataset, **labels}.items()
                written = ",".join(f'{key}="{text.translate(_ESCAPES)}"' for key, text in pairs)
                sums[name][f"{{{written}}}"] += value
    lines = []
    for name, meaning in _MEANINGS.items():
        kind = "counter" if name in _TOTALS else "gauge"
        lines += [f"# HELP nextpoll_{name} {meaning}\n", f"# TYPE nextpoll_{name} {kind}\n"]
        lines += [f"nextpoll_{name}{labels} {value:d}\n" for labels, value in sums[name].items()]
    return Response("".join(lines), media_type="text/plain; version=0.0.4")


def _samples(connection: Connection, dataset: str, now: int, stall: float) -> Iterator[Sample]:
    """Samples with the same name and labels are to be added up."""
    health = read_pulse(connection, dataset, now)
    has_stopped = bool(health.stoppage(stall))
    gauges = {
        "healthy": not (has_stopped or health.trouble),
        "collection_stopped": has_stopped,
        "pollers": health.pollers,
        "feeds_due": health.due,
        "feeds_failing": health.failing_count,
        "feeds_keep_failing": health.keep_failing,
        "last_poll_timestamp_seconds": health.succeeded_at,
        "recent_gaps": health.gap_count,
        "alert_messages_waiting": len(outbox.unsent(connection, dataset)),
    }
    yield from ((name, {}, value) for name, value in gauges.items() if value is not None)
    for state, count in health.feeds_by_state.items():
        yield "feeds", {"state": state}, count
    for quota in health.quotas:
        labels = {"platform": quota.platform, "scope": quota.scope, "bucket": quota.bucket}
        yield "quota_remaining", labels, quota.remaining
    for day in read_totals(connection, dataset):
        for name, field in _TOTALS.items():
            yield name, {"platform": day.platform}, getattr(day, field)
