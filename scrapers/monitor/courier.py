"""Delivers the messages that are due. A channel that hangs keeps no other waiting."""

import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from threading import Thread

from nextpoll.errors import NextpollError
from nextpoll.monitor.letters import Letter
from scrapers.monitor.channels import channel_name, send
from warehouse.monitor import outbox
from warehouse.monitor.alerts import Alert
from warehouse.monitor.outbox import Message
from warehouse.workspace import Workspace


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
            self._rounds[channel] = future = Future()
            # Not in a pool, whose threads would keep a process that is asked to stop alive.
            Thread(target=self._round, args=(channel, messages, future), daemon=True).start()

    def finish(self, seconds: float | None = None) -> None:
        for ended in wait(self._rounds.values(), seconds).done:
            ended.result()

    def _round(self, channel: str, messages: Sequence[Message], future: Future[None]) -> None:
        try:
            for message in messages:
                if not self._deliver(channel, message):
                    break  # The channel is probably down, and the others get their turn soon.
        except Exception as error:
            future.set_exception(error)
        else:
            future.set_result(None)

    def _deliver(self, channel: str, message: Message) -> bool:
        database, app_url = self._workspace.database, self._app_url()
        user_agent = self._workspace.config.fetching.user_agent
        with database.write() as connection:
            if not (claimed := outbox.claim(connection, message, int(time.time()))):
                return True
        with database.read() as connection:
            letter = outbox.letter_for(connection, claimed, app_url)
        problem = send(channel, letter, user_agent) if letter and channel else None
        with database.write() as connection:
            outbox.settle(connection, claimed, problem, int(time.time()))
        if letter:
            self.counts["failed" if problem else "sent"] += 1
            if problem and problem != message.error:
                self._warn(
                    f"The alert {letter.alert!r} has not reached the channel "
                    f"{channel_name(channel)}: {problem}. It is tried again."
                )
        return not problem
