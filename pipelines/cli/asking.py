"""Puts a topic's questions to the person at the terminal, while the crawl goes on."""

import contextlib
import os
import shutil
import sys
import textwrap
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from nextpoll.crawling.outcomes import CrawlKind
from nextpoll.errors import NextpollError
from warehouse.crawling.crawls import find_crawl
from warehouse.database import Connection
from warehouse.errors import UnavailableError
from warehouse.focus import questions
from warehouse.focus.questions import Card
from warehouse.workspace import Workspace
from warehouse.writer import TRY_SECONDS, Writer

Result = TypeVar("Result")

_ANSWERS = {"y": True, "yes": True, "n": False, "no": False, "s": None, "skip": None}
_PROMPT = "Relevant? [y]es, [n]o, [s]kip, [u]ndo, [q]uit asking: "
_POLL_SECONDS = 0.1
# How long to wait for questions that take the last answer into account.
_POLLS_FOR_FRESH_QUESTIONS = 30
_PREVIEW_LINES = 6


@contextlib.contextmanager
def asking(workspace: Workspace, name: str, in_terminal: bool) -> Iterator[None]:
    """Ask a topic's questions in the terminal, or else say once that they wait on the web."""
    _ = workspace.database  # Opened here, before two threads could each open it.
    asker = _Asker(workspace, name)
    # A daemon, because nothing can wake it while it waits for a line.
    threading.Thread(target=asker.run, args=[in_terminal], daemon=True).start()
    try:
        yield
    finally:
        asker.finished.set()
        asker.writer.stop_waiting()


class _Asker:
    def __init__(self, workspace: Workspace, name: str) -> None:
        self.finished = threading.Event()
        self.writer = Writer(workspace.database, lambda _: None)  # The crawl says when it waits.
        self._database, self._name = workspace.database, name
        self._key = 0

    def run(self, in_terminal: bool) -> None:
        # The round meets the same trouble with the warehouse, and reports it.
        with contextlib.suppress(NextpollError):
            if in_terminal:
                try:
                    self._converse()
                finally:  # Whatever ends the questions, the round must not wait for more answers.
                    self._leave()
            elif self._next_card():
                _show(f"Questions wait in 'nextpoll serve', at /topics/{self._name}.")

    def _write(self, work: Callable[..., Result], *arguments: Any) -> Result:
        def transaction() -> Result:
            with self._database.write(TRY_SECONDS) as connection:
                return work(connection, self._key, *arguments)

        return self.writer.persist(transaction)

    def _converse(self) -> None:
        card = self._next_card()
        while card:
            _show(f"\n{_described(card)}\n{_PROMPT}", end="")
            reply = _read_line()
            if self.finished.is_set():
                return
            if reply in (None, "q", "quit"):
                _show("\nThe crawl goes on as far as it can without answers.")
                return
            if reply in _ANSWERS:
                self._write(questions.store_answer, card.number, _ANSWERS[reply], int(time.time()))
                card = self._next_card()
            elif reply in ("u", "undo"):
                card = self._write(_undo) or card
            else:
                _show("Type y, n, s, u or q, and then Enter.")

    def _next_card(self) -> Card | None:
        """Wait for the next question, and return None once the round is over."""
        polls = 0
        while not self.finished.wait(_POLL_SECONDS):
            polls += 1
            with contextlib.suppress(UnavailableError), self._database.read() as connection:
                topic = find_crawl(connection, CrawlKind.TOPIC, self._name)
                if topic is None or not topic.is_running(time.time()):
                    continue
                self._key = key = topic.key
                fresh = topic.checkpoint.get("learnt") == questions.answers_revision(
                    connection, key
                )
                waiting = questions.waiting_questions(connection, key)
                if waiting and (fresh or polls > _POLLS_FOR_FRESH_QUESTIONS):
                    return questions.card_of(connection, key, waiting[0])
        return None

    def _leave(self) -> None:
        # Again and again: a round that was only starting marks itself as attended.
        while not self.finished.wait(5 * _POLL_SECONDS):
            self._write(questions.set_attended, False)


def _undo(connection: Connection, key: int) -> Card | None:
    if (last := questions.last_answer(connection, key)) is None:
        _show("There is no answer to take back.")
        return None
    questions.take_back(connection, key, last.number)
    return questions.card_of(connection, key, last.number)


def _described(card: Card) -> str:
    width = min(shutil.get_terminal_size().columns, 100)
    text = card.page.text[: 2 * width * _PREVIEW_LINES]
    lines = [
        card.page.title or "(no title)",
        card.page.url,
        *textwrap.wrap(
            text, width, initial_indent="  ", subsequent_indent="  ", max_lines=_PREVIEW_LINES
        ),
        f"Probability {card.probability:.2f}.",
        *([f"For: {', '.join(card.towards)}"] if card.towards else []),
        *([f"Against: {', '.join(card.against)}"] if card.against else []),
    ]
    return "\n".join(map(printable, lines))


def printable(fetched: str) -> str:
    """Blank out control characters, by which a page could give the terminal commands."""
    return "".join(character if character.isprintable() else " " for character in fetched)


def _show(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr, flush=True)


def _read_line() -> str | None:
    """Read a line, if one is left. The lock of ``input`` would block the interpreter's exit."""
    line = b""
    with contextlib.suppress(OSError):
        while not line.endswith(b"\n") and (byte := os.read(0, 1)):
            line += byte
    return line.decode(errors="replace").strip().lower() if line else None
