"""The one way from an event loop to the warehouse."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Concatenate, ParamSpec, TypeVar

from warehouse.database import Connection, Database
from warehouse.errors import DiskFullError, UnavailableError, UnstorableError

Item = TypeVar("Item")
Result = TypeVar("Result")
Rest = ParamSpec("Rest")

# Waits are made of short tries, so that a request to stop is heard between them.
TRY_SECONDS = 1
_PAUSE_SECONDS = 0.25
_QUIET_SECONDS = 5
_READERS = 2


class Writer:
    """Runs transactions in threads, so that requests under way never wait for the warehouse.

    Writes take their turn in one thread, and so hold one connection however many are waiting.
    A lock or a lost server is waited out, and the work is then called again from its start:
    it must change nothing outside its transaction that a second call would get wrong.
    """

    # A full disk seldom clears by itself, so only work without an end should raise this.
    full_disk_seconds = 20.0

    def __init__(self, database: Database, on_wait: Callable[[str], None]) -> None:
        self._database, self._on_wait = database, on_wait
        self._writing, self._reading = ThreadPoolExecutor(1), ThreadPoolExecutor(_READERS)
        self._stopping = threading.Event()
        self._given_up: UnavailableError | None = None

    async def read(
        self,
        work: Callable[Concatenate[Connection, Rest], Result],
        *args: Rest.args,
        **kwargs: Rest.kwargs,
    ) -> Result:
        """Return ``work(connection, ...)``, called in a transaction that only reads."""

        def transaction() -> Result:
            with self._database.read() as connection:
                return work(connection, *args, **kwargs)

        return await asyncio.wrap_future(self._reading.submit(self.persist, transaction))

    async def write(
        self,
        work: Callable[Concatenate[Connection, Rest], Result],
        *args: Rest.args,
        **kwargs: Rest.kwargs,
    ) -> Result:
        """Return ``work(connection, ...)`` once it has committed.

        Writes keep their order, and one goes ahead even if the task that waits for it is
        cancelled. ``UnstorableError`` says that it can never succeed.
        """

        def transaction() -> Result:
            with self._database.write(TRY_SECONDS) as connection:
                return work(connection, *args, **kwargs)

        return await self.call(transaction)

    async def call(
        self, function: Callable[Rest, Result], *args: Rest.args, **kwargs: Rest.kwargs
    ) -> Result:
        """Work like ``write``, for a function that opens its own transaction."""
        written = self._writing.submit(self.persist, lambda: function(*args, **kwargs))
        return await asyncio.shield(asyncio.wrap_future(written))

    async def write_each(
        self,
        work: Callable[[Connection, Sequence[Item]], Result],
        items: Sequence[Item],
        stand_in: Callable[[Item, UnstorableError], Item],
    ) -> list[Result]:
        """Write the items in as few transactions as possible, and return the result of each.

        An item that can never be stored is found by halving. Its ``stand_in``, which should
        record the failure, is written in its place.
        """
        try:
            return [await self.write(work, items)]
        except UnstorableError as error:
            if len(items) <= 1:
                return [await self.write(work, [stand_in(item, error) for item in items])]
        halves = items[: len(items) // 2], items[len(items) // 2 :]
        return [result for half in halves for result in await self.write_each(work, half, stand_in)]

    async def write_last(
        self,
        work: Callable[Concatenate[Connection, Rest], object],
        *args: Rest.args,
        **kwargs: Rest.kwargs,
    ) -> None:
        """Write on the way out what may also be left undone, such as the end of a lease."""
        with contextlib.suppress(UnavailableError):
            await self.write(work, *args, **kwargs)

    def persist(self, transaction: Callable[[], Result]) -> Result:
        """Call a function until the warehouse lets it through. It blocks, so use a thread."""
        started = time.monotonic()
        while not self._given_up:
            tried_at = time.monotonic()
            try:
                return transaction()
            except (OverflowError, UnicodeEncodeError) as error:  # The drivers' own refusals.
                raise UnstorableError(str(error)) from error
            except UnavailableError as error:
                waited = time.monotonic() - started
                is_hopeless = isinstance(error, DiskFullError) and waited > self.full_disk_seconds
                # A try that waited for a lock is repeated at once, or it might miss every gap.
                if is_hopeless or self._stopping.wait(tried_at + _PAUSE_SECONDS - time.monotonic()):
                    self._given_up = error
                elif waited > _QUIET_SECONDS:
                    self._on_wait(f"Waiting for the warehouse: {error.cause}.")
        raise self._given_up

    def stop_waiting(self) -> None:
        """Make work fail with ``UnavailableError`` from now on, instead of waiting."""
        self._stopping.set()

    def close(self) -> None:
        self.stop_waiting()
        self._writing.shutdown()
        self._reading.shutdown()
