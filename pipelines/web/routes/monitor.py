"""A dataset's overview: its health, its posts per hour, and what polling costs and saves."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Query, Response
from fastapi.responses import RedirectResponse

from nextpoll.monitor.charts import bar_chart
from nextpoll.monitor.savings import DayTotals, Period, daily_periods, total_of
from nextpoll.names import DEFAULT_NAME
from nextpoll.times import DAY, HOUR
from pipelines.web.monitor import DatasetVisit, VisitParam, dataset_path, go_to, with_query
from pipelines.web.pages import MenuEntry, WorkspaceParam
from warehouse.artifacts import DamagedArtifactError
from warehouse.datasets import dataset_names
from warehouse.monitor import outbox, pulse
from warehouse.monitor.feeds import feeds_by_key
from warehouse.monitor.lookout import ask_for_stories
from warehouse.monitor.totals import read_totals
from warehouse.search.found import Found
from warehouse.search.index import open_index
from warehouse.search.matching import in_range
from warehouse.stories.groupings import find_grouping
from warehouse.study.plans import plan_to_follow

router = APIRouter(prefix="/datasets")
section = MenuEntry(
    "Monitor", "/datasets", "Your feeds and their health, new posts, search and alerts.", rank=0
)

_HOURS = 48
_FEWEST_DAYS, _MOST_DAYS = 7, 365
_REPORTS = {"index.html": "The study of polling", "web.html": "The analysis of the web sample"}


@router.get("")
def choose_dataset(workspace: WorkspaceParam) -> Response:
    with workspace.database.read() as connection:
        names = dataset_names(connection)
    first = DEFAULT_NAME if DEFAULT_NAME in names or not names else names[0]
    return RedirectResponse(dataset_path(first), 303)


@router.get("/{name}")
def overview(visit: VisitParam, days: Annotated[int, Query(ge=0, le=10_000)] = 30) -> Response:
    """``days`` are those that the savings cover, or 0 for all."""
    workspace, dataset, now = visit.workspace, visit.dataset, visit.now
    with workspace.database.read() as connection:
        health = pulse.read_pulse(connection, dataset, now)
        worst = feeds_by_key(connection, dataset, pulse.worst_feeds(connection, dataset))
        totals = read_totals(connection, dataset)
        budgets = pulse.budgeted_requests(connection, dataset)
        stuck = sum(bool(message.error) for message, _ in outbox.unsent(connection, dataset))
        is_grouped = find_grouping(connection, dataset) is not None
    if not health.feeds_by_state:
        return visit.show("welcome")
    opened = open_index(workspace, dataset)
    first = (now // HOUR - _HOURS + 1) * HOUR
    hourly = Found.everything(opened).narrowed(in_range("at", first)).histogram(HOUR)
    folder = workspace.reports / dataset
    return visit.show(
        "overview",
        health=health,
        stoppage=health.stoppage(workspace.config.polling.stall_seconds),
        worst=worst,
        stuck=stuck,
        is_grouped=is_grouped,
        is_whole=opened.is_whole,
        hourly=bar_chart(hourly, first, now, HOUR),
        posts_today=sum(count for at, count in hourly.items() if at > now - DAY),
        days=days,
        posts_link=partial(with_query, f"{visit.path}/posts", {}),
        reports={
            title: f"/reports/{quote(dataset)}/{page}"
            for page, title in _REPORTS.items()
            if (folder / page).exists()
        },
        **_savings(visit, totals, budgets, (now // DAY - days + 1) * DAY if days else 0),
    )


@router.post("/{name}/stories")
def start_stories(visit: VisitParam) -> Response:
    if not ask_for_stories(visit.workspace, visit.dataset):
        return go_to(visit.path, "There are no posts to group yet. Wait for some.", has_failed=True)
    return go_to(visit.path, "While Dagster runs, it now groups the posts, once a minute.")


def _savings(
    visit: DatasetVisit, totals: Sequence[DayTotals], budgets: dict[str, float], since: int
) -> dict[str, Any]:
    def periods(of: Sequence[DayTotals]) -> list[Period]:
        return [day for day in daily_periods(of) if day.day_at >= since]

    try:
        plan = plan_to_follow(visit.workspace.artifacts, visit.dataset)
    except DamagedArtifactError:  # The poller goes on without it too, and says so.
        plan = None
    planned = 0.0
    for platform in {each.platform for each in totals}:
        watched = periods([each for each in totals if each.platform == platform])
        budget = budgets.get(platform) or (plan.facts["budget"] if plan else 0)
        planned += budget * sum(day.feed_days for day in watched)
    days, today = periods(totals), visit.now // DAY * DAY
    first = min([today - (_FEWEST_DAYS - 1) * DAY, *(day.day_at for day in days)])
    span = max(first, today - (_MOST_DAYS - 1) * DAY), today, DAY
    delays = {day.day_at: day.delay_seconds / day.timed_posts for day in days if day.timed_posts}
    return {
        "total": total_of(days),
        "planned_requests": planned or None,
        "planned_delay": plan.facts["predicted_delay_seconds"] if plan else None,
        "requests": bar_chart(
            {day.day_at: day.requests for day in days},
            *span,
            marks={day.day_at: day.hourly_requests for day in days},
        ),
        "delays": bar_chart(delays, *span, marks=dict.fromkeys(delays, HOUR / 2), unit=HOUR // 4),
    }
