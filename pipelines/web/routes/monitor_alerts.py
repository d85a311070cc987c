"""Alerts: their list, one alert with what it has noticed and sent, and their forms."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Form, HTTPException, Response

from nextpoll.errors import NextpollError
from nextpoll.monitor.rules import AlertKind, AlertRule, digest_seconds, window_seconds
from nextpoll.times import exact_duration
from pipelines.web.monitor import DatasetVisit, Key, VisitParam, go_to
from pipelines.web.pages import PageNumber
from scrapers.monitor.channels import channel_name, channels
from scrapers.monitor.courier import send_test
from warehouse.feeds.tags import tag_names
from warehouse.monitor import alerts, outbox
from warehouse.monitor.alerts import Alert
from warehouse.monitor.events import latest_events
from warehouse.monitor.heartbeat import is_watched

router = APIRouter(prefix="/datasets/{name}/alerts")

_ALERTS_PER_PAGE = 50
_EVENTS_LISTED, _MESSAGES_LISTED = 30, 10


@dataclass
class AlertForm:
    title: Annotated[str, Form()] = ""
    kind: Annotated[AlertKind, Form()] = AlertKind.MATCH
    query: Annotated[str, Form()] = ""
    tag: Annotated[list[str] | None, Form()] = None
    feed: Annotated[str, Form()] = ""
    channel: Annotated[str, Form()] = ""
    digest: Annotated[str, Form()] = ""
    window: Annotated[str, Form()] = exact_duration(AlertRule.window_seconds)
    at_least: Annotated[int, Form()] = AlertRule.at_least
    factor: Annotated[float, Form()] = AlertRule.factor

    @classmethod
    def of(cls, name: str, rule: AlertRule) -> "AlertForm":
        digest = exact_duration(rule.digest_seconds) if rule.digest_seconds else ""
        what = rule.kind, rule.query, list(rule.tags), rule.feed
        rise = exact_duration(rule.window_seconds), rule.at_least, rule.factor
        return cls(name, *what, rule.channel, digest, *rise)

    def rule(self) -> AlertRule:
        query = "" if self.kind.is_about_feeds else self.query
        what = self.kind, query, tuple(filter(None, self.tag or ())), self.feed
        times = digest_seconds(self.digest), window_seconds(self.window)
        return AlertRule(*what, self.channel, *times, self.at_least, self.factor)


Filled = Annotated[AlertForm, Depends()]


def _alert(visit: VisitParam, key: Key) -> Alert:
    with visit.workspace.database.read() as connection:
        if found := alerts.read_alerts(connection, visit.dataset, key):
            return found[0]
    raise HTTPException(404, "There is no such alert. It may have been removed.")


Saved = Annotated[Alert, Depends(_alert)]


@router.get("")
def alerts_page(visit: VisitParam, q: str = "", page: PageNumber = 1) -> Response:
    offset = (page - 1) * _ALERTS_PER_PAGE
    with visit.workspace.database.read() as connection:
        stuck = {m.alert_key for m, _ in outbox.unsent(connection, visit.dataset) if m.error}
        found = [
            alert
            for alert in alerts.read_alerts(connection, visit.dataset)
            if q.strip().casefold() in f"{alert.name} {alert.rule.query}".casefold()
        ]
        found.sort(key=lambda alert: (alert.key not in stuck, alert.name.casefold()))
        listed = found[offset : offset + _ALERTS_PER_PAGE]
        messages = outbox.last_messages(connection, [alert.key for alert in listed])
    return visit.show(
        "alerts",
        alerts=listed,
        messages=messages,
        count=len(found),
        offset=offset,
        page=page,
        asked={"q": q},
        channel_name=channel_name,
        is_watched=is_watched(visit.workspace),
    )


@router.get("/new")
def new_alert_page(visit: VisitParam, q: str = "", tag: str = "", feed: str = "") -> Response:
    rule = AlertRule(query=q, tags=(tag,), feed=feed, channel=next(iter(channels().values()), ""))
    return _show(visit, None, AlertForm.of(q[:60], rule))


@router.get("/{key}")
def alert_page(visit: VisitParam, alert: Saved) -> Response:
    return _show(visit, alert, AlertForm.of(alert.name, alert.rule))


def _channels(alert: Alert | None) -> dict[str, str]:
    """Name the variables to choose from. A form must not have any other variable read."""
    own = [alert.rule.channel] if alert and alert.rule.channel else []
    return {variable: channel_name(variable) for variable in (*channels().values(), *own)}


def _show(visit: DatasetVisit, alert: Alert | None, form: AlertForm, error: str = "") -> Response:
    values: dict[str, Any] = {"alert": alert, "form": form, "channels": _channels(alert)}
    with visit.workspace.database.read() as connection:
        values["tags"] = tag_names(connection, visit.dataset)
        if alert:
            values["count"], events = latest_events(connection, alert.key, _EVENTS_LISTED)
            app = str(visit.request.base_url).rstrip("/")
            values["items"] = outbox.items_of(connection, alert, events, app)
            values["messages"] = outbox.latest_messages(connection, alert.key, _MESSAGES_LISTED)
    return visit.show("alert", 400 if error else 200, error=error, **values)


@router.post("/new")
def add_alert(visit: VisitParam, form: Filled) -> Response:
    return _save(visit, None, form)


@router.post("/{key}")
def edit_alert(visit: VisitParam, alert: Saved, form: Filled) -> Response:
    return _save(visit, alert, form)


def _save(visit: DatasetVisit, alert: Alert | None, form: AlertForm) -> Response:
    try:
        if form.channel and form.channel not in _channels(alert):
            raise NextpollError("There is no such channel. Choose one from the list.")
        with visit.workspace.database.write() as connection:
            key = alert.key if alert else None
            key = alerts.save_alert(
                connection, visit.dataset, form.title, form.rule(), visit.now, key
            )
    except NextpollError as error:
        return _show(visit, alert, form, str(error))
    return go_to(f"{visit.path}/alerts/{key}", "Saved the alert.")


@router.post("/{key}/{action}")
def act(
    visit: VisitParam, alert: Saved, action: Literal["pause", "resume", "test", "remove"]
) -> Response:
    back = f"{visit.path}/alerts/{alert.key}"
    if action == "test":
        try:
            return go_to(back, send_test(visit.workspace, alert))
        except NextpollError as error:
            return go_to(back, str(error), has_failed=True)
    with visit.workspace.database.write() as connection:
        if action == "remove":
            alerts.remove_alert(connection, alert)
            return go_to(f"{visit.path}/alerts", f"Removed the alert {alert.name}.")
        alerts.set_paused(connection, alert, action == "pause", visit.now)
    return go_to(back, "Paused the alert." if action == "pause" else "Resumed the alert.")
