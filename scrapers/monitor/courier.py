"""Delivers the messages that are due. A channel that hangs keeps no other waiting."""

import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from functools import partial
from threading import Thread
from typing import TypeVar

from nextpoll.errors import NextpollError
from nextpoll.monitor.letters import Letter
from scrapers.monitor.channels import channel_name, send
from warehouse.monitor import outbox
from warehouse.monitor.alerts import Alert
from warehouse.monitor.outbox import Message
from warehouse.workspace import Workspace

Result = TypeVar("Result")

# A channel that works gets so many messages side by side, which share their transactions.
_AT_ONCE = 16


def send_test(workspace: Workspace, alert: Alert) -> str:
    """Send a test to the alert's channel, and say so."""
    if not (channel := alert.rule.channel):
        raise NextpollError(f"The alert {alert.name!r} has no channel. Give it one first.")
    letter = Letter(str(uuid.uuid4()), alert.dataset, alert.name, None, 0, [])
    if problem := send(channel, letter, workspace.config.fetching.user_agent):
        raise NextpollError(f"The test did not arrive: {problem}. Check {channel}.")
    return f"Sent a test to the channel {channel_name(channel)}."


class Courier:
    """A message is marked as sent only after it was, so a kill may repeat one but loses none."""

    def __init__(
        self, workspace: Workspace, app_url: Callable[[], str], warn: Callable[[str], None]
    ) -> None:
        self._workspace, self._app_url, self._warn = workspace, app_url, warn
        self._rounds: dict[str, Future[None]] = {}
        self._working: set[str] = set()
        self._is_new = True
        self.counts = Counter(sent=0, failed=0)

    def dispatch(self) -> None:
        """Start on each idle channel's due messages. The first time, all that wait are due."""
        for channel, ended in [each for each in self._rounds.items() if each[1].done()]:
            del self._rounds[channel]
            ended.result()
        now, due = int(time.time()), defaultdict(list)
        with self._workspace.database.read() as connection:
            for message, rule in outbox.unsent(connection):
                if rule.channel not in self._rounds and outbox.is_due(message, now, self._is_new):
                    due[rule.channel].append(message)
        self._is_new = False
        for channel, messages in due.items():
            self._rounds[channel] = _in_thread(partial(self._round, channel, messages))

    def finish(self, seconds: float | None = None) -> None:
        for ended in wait(self._rounds.values(), seconds).done:
            ended.result()

    def _round(self, channel: str, messages: Sequence[Message]) -> None:
        """Stop at a failure: the channel is probably down, and the rest get their turn soon."""
        while messages:
            size = _AT_ONCE if channel in self._working else 1
            if not self._deliver(channel, messages[:size]):
                self._working.discard(channel)
                return
            self._working.add(channel)
            messages = messages[size:]

    def _deliver(self, channel: str, messages: Sequence[Message]) -> bool:
        database, app_url = self._workspace.database, self._app_url()
        user_agent = self._workspace.config.fetching.user_agent
        with database.write() as connection:
            claims = [outbox.claim(connection, each, int(time.time())) for each in messages]
        with database.read() as connection:
            letters = {m: outbox.letter_for(connection, m, app_url) for m in claims if m}
        attempts = {
            message: (letter, _in_thread(partial(send, channel, letter, user_agent)))
            for message, letter in letters.items()
            if letter and channel
        }
        problems = {message: attempt.result() for message, (_, attempt) in attempts.items()}
        with database.write() as connection:
            for message in letters:
                outbox.settle(connection, message, problems.get(message), int(time.time()))
        for message, problem in problems.items():
            self.counts["failed" if problem else "sent"] += 1
            if problem and problem != message.error:
                self._warn(
                    f"The alert {attempts[message][0].alert!r} has not reached the channel "
                    f"{channel_name(channel)}: {problem}. It is tried again."
                )
        return not any(problems.values())


def _in_thread(work: Callable[[], Result]) -> Future[Result]:
    """Not in a pool, whose threads would keep a process that is asked to stop alive."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future
