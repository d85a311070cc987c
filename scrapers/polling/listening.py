"""Listens to a platform's stream, and stores its events together with its cursor."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import aiohttp

from nextpoll.polling.ways import STREAM_LAPSE_SECONDS, Way
from nextpoll.posts import FeedState
from nextpoll.times import HOUR, MINUTE
from scrapers.fetching.errors import FetchError, RefusedSocketError
from scrapers.fetching.spider import Spider
from scrapers.platforms.adapter import Adapter, Page
from scrapers.platforms.ingest import Ingest
from scrapers.platforms.streams import Stream, StreamEvent
from warehouse.database import Connection, storable
from warehouse.datasets import lock_dataset
from warehouse.errors import UnstorableError
from warehouse.polling import polls, schedules, streams
from warehouse.polling.polls import LogEntry, PollOutcome
from warehouse.polling.schedules import Watched, poll_by
from warehouse.polling.streams import Position
from warehouse.posts import post_keys

_LINGER_SECONDS = 0.2
_MOST_EVENTS = 256
_FIRST_BEAT_SECONDS = 1
_HEARTBEAT_SECONDS = 10
# A resumed stream that has not repeated its last event by then is taken to have skipped some.
_ECHO_SECONDS = 10
_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 30
# After this long without an event, the cursor goes by the clock, so that it does not grow too old.
# Nothing can then show that a stream resumed rightly, so only a short break is trusted.
_QUIET_SECONDS = HOUR
_CLOCK_MARGIN = 5 * MINUTE
_TRUSTED_BREAK = 2 * MINUTE
_SKIPPED = "its stream could not be resumed where it was left"


class _NotOursError(Exception):
    """Another poller has taken the stream over."""


class Listener:
    """Keeps a platform's feeds streamed. What a stream cannot vouch for is left to polls."""

    def __init__(
        self,
        spider: Spider[Any],
        dataset: str,
        holder: str,
        adapter: Adapter,
        stream: Stream,
        now: Callable[[], int],
        counts: Counter[str],
    ) -> None:
        self._spider, self._writer, self._adapter = spider, spider.writer, adapter
        self._stream, self._now, self._counts = stream, now, counts
        self._which, self._holder = (dataset, adapter.platform), holder
        self._pause = _FIRST_PAUSE_SECONDS
        self._heard_at = now()

    async def listen(self) -> None:
        """Connect, and again after each break, until cancelled."""
        while True:
            feeds = await self._writer.read(streams.streamed_feeds, *self._which)
            claim = (*self._which, self._stream.url, self._holder)
            try:
                if feeds and (position := await self._writer.write(streams.claim_stream, *claim)):
                    await self._follow(position, feeds)
            except _NotOursError:
                pass
            except FetchError as error:
                await self._note_failure(error)
            if abs(self._now() - self._heard_at) > STREAM_LAPSE_SECONDS:
                await self._writer.write(streams.hand_over_to_polls, *self._which, self._now())
            await asyncio.sleep(self._pause)
            self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)

    async def _note_failure(self, error: FetchError) -> None:
        values: dict[str, object] = {"error": storable(str(error))}
        if isinstance(error, RefusedSocketError) and error.status == 400:
            values |= {"cursor": None, "event_at": None}  # As for a cursor that is too old.
        await self._writer.write(streams.note_stream, *self._which, self._holder, values)
        self._spider.warn_once(f"The stream of {self._adapter.platform} is tried again: {error}.")

    async def _follow(self, left: Position, feeds: Mapping[str, int]) -> None:
        """Take events until the connection ends, or the feeds change."""
        opening = self._stream.opening(sorted(feeds), left.cursor)
        async with await self._spider.client.open_socket(opening.url) as socket:
            if opening.greeting:
                try:
                    await socket.send_str(opening.greeting)
                except (aiohttp.ClientError, OSError):
                    return
            started, event_at = time.monotonic(), left.event_at
            awaited = left.cursor if event_at else None
            is_short = left.cursor and abs(self._now() - (left.live_at or 0)) <= _TRUSTED_BREAK
            # A server that hangs up at once does not count as heard, so nothing is noted yet.
            has_skipped, beat_at = not (awaited or is_short), started + _FIRST_BEAT_SECONDS
            while not socket.closed:
                events = await self._receive(socket, beat_at)
                cursors = [event.cursor for event in events if event.cursor is not None]
                has_skipped |= any(event.is_gap for event in events)
                if awaited and (cursors or time.monotonic() > started + _ECHO_SECONDS):
                    has_skipped |= not cursors or cursors[0] > awaited
                    awaited = None
                values: dict[str, object] = {}
                if cursors:
                    event_at, self._pause = self._now(), _FIRST_PAUSE_SECONDS
                    values = {"cursor": cursors[-1], "event_at": event_at}
                elif not (awaited or socket.closed) and self._is_quiet(event_at):
                    cursor = self._stream.cursor_at(self._now() - _CLOCK_MARGIN)
                    values = {"cursor": cursor, "event_at": None}
                ours = [event for event in events if event.source in feeds]
                is_beat = time.monotonic() >= beat_at and not socket.closed
                if ours or is_beat or (has_skipped and cursors):
                    await self._store(ours, feeds, has_skipped, {**values, "error": None})
                    has_skipped = False
                if is_beat:
                    beat_at = time.monotonic() + _HEARTBEAT_SECONDS
                    self._pause = _FIRST_PAUSE_SECONDS
                    if feeds != await self._writer.read(streams.streamed_feeds, *self._which):
                        return

    def _is_quiet(self, event_at: int | None) -> bool:
        return event_at is None or self._now() - event_at > _QUIET_SECONDS

    async def _receive(
        self, socket: aiohttp.ClientWebSocketResponse[bool], until: float
    ) -> list[StreamEvent]:
        """Return the next events, with those that closely follow the first, or none by then."""
        events: list[StreamEvent] = []
        while len(events) < _MOST_EVENTS and (left := until - time.monotonic()) > 0:
            try:
                message = await socket.receive(left)
            except TimeoutError:
                break
            if message.type not in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
                await socket.close()
                break
            events.append(self._stream.parse(message.data))
            until = min(until, time.monotonic() + _LINGER_SECONDS)
        return events

    async def _store(
        self,
        events: Sequence[StreamEvent],
        feeds: Mapping[str, int],
        has_skipped: bool,
        values: Mapping[str, object],
    ) -> None:
        def store(connection: Connection, events: Sequence[StreamEvent]) -> int:
            by_feed = defaultdict(list)
            for event in events:
                by_feed[feeds[event.source or ""]].append(event)
            count = self._ingest(connection, by_feed) if by_feed else 0
            self._note(connection, has_skipped, values)
            return count

        try:
            self._counts.update(new_posts=await self._writer.write(store, events))
        except UnstorableError:  # Each feed's own poll will set aside what is wrong with it.
            bare = [StreamEvent(source=event.source, is_about_account=True) for event in events]
            await self._writer.write(store, bare)

    def _note(
        self, connection: Connection, has_skipped: bool, values: Mapping[str, object]
    ) -> None:
        lock_dataset(connection, self._which[0])
        now = self._heard_at = self._now()
        if not streams.note_stream(
            connection, *self._which, self._holder, {**values, "live_at": now}
        ):
            raise _NotOursError
        if has_skipped:
            streams.catch_up(connection, *self._which, now, _SKIPPED)

    def _ingest(self, connection: Connection, by_feed: Mapping[int, Sequence[StreamEvent]]) -> int:
        now, log = self._now(), []
        with Ingest(connection, self._which[0], now) as ingest:
            for key, feed in schedules.load(connection, by_feed).items():
                if feed.state != FeedState.ACTIVE:
                    continue
                if any(event.is_about_account for event in by_feed[key]):
                    poll_by(connection, key, now, "its stream said that the account has changed")
                page = _page_of(connection, feed, by_feed[key])
                if new := ingest.store_page(key, self._adapter, page).new:
                    log.append(
                        LogEntry.of(feed.schedule, now, PollOutcome.DELIVERED, new, Way.STREAMED)
                    )
        polls.log_polls(connection, log)
        return sum(entry.new_posts for entry in log)


def _page_of(connection: Connection, feed: Watched, events: Sequence[StreamEvent]) -> Page:
    """Leave out posts that are stored, since a repeated event must not bring a deleted one back."""
    posts = [event.post for event in events if event.post]
    known = post_keys(connection, feed.schedule.feed_key, [post.post_id for post in posts])
    return Page(
        posts=[post for post in posts if post.post_id not in known],
        withdrawn=[event.withdrawn for event in events if event.withdrawn],
    )
