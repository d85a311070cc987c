"""The interface to a stream of posts. Like an adapter, it builds and parses, and does no I/O."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from nextpoll.posts import Post


@dataclass(frozen=True, slots=True)
class StreamEvent:
    """One message. Cursors rise, and a stream that is resumed at one repeats its event.

    Without a ``post`` or a ``withdrawn`` id, it only moves the cursor.
    """

    cursor: int | None = None
    source: str | None = None
    post: Post | None = None
    withdrawn: str | None = None
    # The account itself has changed, and a poll should find out how.
    is_about_account: bool = False
    # The server says that it has skipped events.
    is_gap: bool = False


@dataclass(frozen=True, slots=True)
class Opening:
    """Where to connect, and what to send first."""

    url: str
    greeting: str | None = None


class Stream(ABC):
    def __init__(self, url: str) -> None:
        self.url = url

    @abstractmethod
    def opening(self, sources: Sequence[str], cursor: int | None) -> Opening:
        """Ask for the events of these feeds, or of more, from the cursor or else from now."""

    @abstractmethod
    def parse(self, message: str | bytes) -> StreamEvent:
        """Read a message. One that makes no sense is an empty event."""

    @abstractmethod
    def cursor_at(self, time: int) -> int:
        """Return a cursor that stands for a time, for when no event has given one."""
