"""The commands under ``alert`` manage alerts, and send those that wait."""

import json
import os
import time
from contextlib import closing
from dataclasses import asdict
from typing import Annotated

import typer

from nextpoll.errors import NextpollError
from nextpoll.monitor.rules import AlertKind, AlertRule, digest_seconds, window_seconds
from nextpoll.names import DEFAULT_NAME
from nextpoll.terminal import say, warn
from nextpoll.times import duration, iso
from pipelines.cli.options import Name

app = typer.Typer()
alert = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(alert, name="alert", help="Be told when posts match, or when feeds lapse.")

Title = Annotated[str, typer.Argument(metavar="NAME", help="The alert's name.")]


@alert.command()
def add(
    title: Title,
    query: Annotated[str, typer.Option(metavar="Q", help="As for 'search'.")] = "",
    to: Annotated[
        str,
        typer.Option(
            metavar="CHANNEL",
            help="desk is the address in NEXTPOLL_CHANNEL_DESK. Default: NEXTPOLL_WEBHOOK_URL.",
        ),
    ] = "",
    when: Annotated[
        AlertKind,
        typer.Option(
            help="A post matches, the count of matches jumps, a story takes off, "
            "a feed keeps failing, or a feed falls silent."
        ),
    ] = AlertKind.MATCH,
    tag: Annotated[
        list[str] | None, typer.Option(metavar="T", help="Only feeds with it. Repeatable.")
    ] = None,
    feed: Annotated[str, typer.Option("--feed", metavar="FEED", help="Only this feed.")] = "",
    digest: Annotated[
        str, typer.Option(metavar="TIME", help="One message in each such time, such as 1h or 1d.")
    ] = "",
    window: Annotated[
        str, typer.Option(metavar="TIME", help="A jump or a story is counted over this time.")
    ] = duration(AlertRule.window_seconds),
    at_least: Annotated[
        int, typer.Option(metavar="N", help="A jump or a story needs so many posts.")
    ] = AlertRule.at_least,
    factor: Annotated[
        float,
        typer.Option(metavar="F", help="It also needs so many times the usual number of posts."),
    ] = AlertRule.factor,
    name: Name = DEFAULT_NAME,
) -> None:
    """Save an alert. Posts that are there already set off nothing."""
    from nextpoll.feeds.tags import checked_tags
    from scrapers.monitor.channels import variable_of
    from warehouse.monitor.alerts import read_alerts, save_alert
    from warehouse.monitor.heartbeat import is_watched
    from warehouse.workspace import Workspace

    channel, tags = variable_of(to or "webhook"), tuple(checked_tags(tag or ()))
    times = digest_seconds(digest), window_seconds(window)
    rule = AlertRule(when, query, tags, feed, channel, *times, at_least, factor)
    with closing(Workspace.from_environment()) as workspace:
        with workspace.database.write() as connection:
            key = save_alert(connection, name, title, rule, int(time.time()))
            [saved] = read_alerts(connection, key=key)
        print(f"Added the alert {saved.name!r}, for when {saved.rule.described()}.")
        if not os.environ.get(channel):
            warn(f"{channel} is not set here. Set it where the alerts are sent from.")
        if not is_watched(workspace):
            say("Alerts are sent while 'nextpoll up' or 'nextpoll poll' runs.")


@alert.command("list")
def list_alerts(
    name: Name = DEFAULT_NAME,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object per alert.")] = False,
) -> None:
    """List the alerts, each with its channel and its last message."""
    from nextpoll.post_text import excerpt
    from scrapers.monitor.channels import channel_name
    from warehouse.monitor.alerts import read_alerts
    from warehouse.monitor.outbox import last_messages
    from warehouse.workspace import Workspace

    with Workspace.from_environment().database.read() as connection:
        alerts = read_alerts(connection, name)
        messages = last_messages(connection, [each.key for each in alerts])
    if not alerts:
        say(f"The dataset {name} has no alerts. Add one with 'nextpoll alert add'.")
    for each in alerts:
        last, rule = messages.get(each.key), each.rule
        sent_at, error = last and last.sent_at and iso(last.sent_at), last and last.error
        if as_json:
            state = {"paused": each.is_paused, "sent_at": sent_at, "error": error}
            print(json.dumps({"name": each.name, **asdict(rule), **state}))
            continue
        parts = [
            f"when {excerpt(rule.described(), 2000)}",
            rule.channel and f"to {channel_name(rule.channel)}",
            rule.digest_seconds and f"every {duration(rule.digest_seconds)}",
            each.is_paused and "paused",
            f"not delivered: {error}" if error else sent_at and f"last sent {sent_at}",
        ]
        print(f"{each.name}: {'; '.join(str(part) for part in parts if part)}")


@alert.command()
def remove(title: Title, name: Name = DEFAULT_NAME) -> None:
    """Remove an alert, with the messages that it has not sent yet."""
    _change(name, title, "Removed", None)


@alert.command()
def pause(title: Title, name: Name = DEFAULT_NAME) -> None:
    """Keep an alert, but let nothing set it off."""
    _change(name, title, "Paused", True)


@alert.command()
def resume(title: Title, name: Name = DEFAULT_NAME) -> None:
    """Let what happens from now on set off a paused alert again."""
    _change(name, title, "Resumed", False)


def _change(dataset: str, title: str, done: str, is_paused: bool | None) -> None:
    from warehouse.monitor.alerts import find_alert, remove_alert, set_paused
    from warehouse.workspace import Workspace

    with Workspace.from_environment().database.write() as connection:
        found = find_alert(connection, dataset, title)
        if is_paused is None:
            remove_alert(connection, found)
        else:
            set_paused(connection, found, is_paused, int(time.time()))
    print(f"{done} the alert {found.name!r}.")


@alert.command()
def test(title: Title, name: Name = DEFAULT_NAME) -> None:
    """Send a test message to an alert's channel."""
    from scrapers.monitor.courier import send_test
    from warehouse.monitor.alerts import find_alert
    from warehouse.workspace import Workspace

    workspace = Workspace.from_environment()
    with workspace.database.read() as connection:
        found = find_alert(connection, name, title)
    print(send_test(workspace, found))


@alert.command()
def send() -> None:
    """Look once for what sets off any dataset's alerts, and send what is due."""
    from pipelines.launch import launch
    from warehouse.workspace import Workspace

    counts = launch(Workspace.from_environment(), "send_alerts").output_for_node("send_due_alerts")
    print(f"Messages sent: {counts['sent']:,}.")
    if counts["failed"]:
        raise NextpollError("Some messages are still waiting. 'nextpoll alert list' says why.")
