"""Sends the probes that are due, and records what they say."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nextpoll.polling.ways import STREAM_LAPSE_SECONDS, ProbeGroup
from nextpoll.scheduling.batches.live import Candidates, next_minute
from scrapers.fetching.credentials import redact
from scrapers.fetching.errors import FetchError, HeldError
from scrapers.fetching.spider import Spider
from scrapers.platforms.adapter import Call, CallError, CredentialError, Kind, ThrottledError
from scrapers.platforms.caller import Caller
from scrapers.platforms.ledger import Wait
from scrapers.platforms.registry import Adapters
from scrapers.polling.policies import Policies
from scrapers.polling.probe_recording import ProbeAnswer, ProbeRecorder
from scrapers.polling.recording import Recorded
from warehouse.database import Connection, chunks
from warehouse.datasets import lock_dataset
from warehouse.errors import UnstorableError
from warehouse.polling import probes, streams
from warehouse.polling.probes import ProbeCandidate
from warehouse.polling.schedules import poll_by


@dataclass(frozen=True, slots=True)
class Round:
    """The probes that a group is to send now, which is held meanwhile."""

    group: ProbeGroup
    probes: Sequence[Sequence[ProbeCandidate]]
    sources: dict[int, str]
    due_by: int


class Prober:
    """Probes for a poller, whose present ``policies`` it asks for each time."""

    def __init__(
        self,
        spider: Spider[Any],
        dataset: str,
        holder: str,
        adapters: Adapters,
        caller: Caller,
        policies: Callable[[], Policies],
        now: Callable[[], int],
    ) -> None:
        self._spider, self._dataset, self._holder = spider, dataset, holder
        self._adapters, self._caller, self._policies, self._now = adapters, caller, policies, now
        self._most_pages = spider.workspace.config.polling.max_pages

    async def claim(self, due_by: int, held: Collection[str]) -> list[Round]:
        writer = self._spider.writer
        due = await writer.read(probes.due_groups, self._dataset, due_by)
        if all(group.server in held for group in due):
            return []
        return await writer.write(self._claim, due_by, held)

    async def send(self, round_: Round, counts: Counter[str], goes_on: Callable[[], bool]) -> None:
        """Send a round's probes in turn, until one fails, and then let go of its group."""
        for number, feeds in enumerate(round_.probes, 1):
            answer = await self._ask(round_, feeds)
            is_last = number == len(round_.probes) or bool(answer.problem) or not goes_on()
            try:
                recorded = await self._spider.writer.write(self._record, answer, is_last)
            except UnstorableError:  # Each feed's own poll will set aside what is wrong with it.
                answer.delivered, answer.is_whole = {}, False
                recorded = await self._spider.writer.write(self._record, answer, is_last)
            counts.update(recorded.counts)
            for warning in recorded.warnings:
                self._spider.warn_once(warning)
            if is_last:
                return

    def _claim(self, connection: Connection, due_by: int, held: Collection[str]) -> list[Round]:
        lock_dataset(connection, self._dataset)
        now, rounds = self._now(), []
        streamed = streams.live_platforms(connection, self._dataset, now)
        due = probes.due_groups(connection, self._dataset, due_by)
        groups = [group for group in due if group.server not in held]
        for group in groups:
            if group.platform in streamed:
                group.next_probe_at = now + STREAM_LAPSE_SECONDS
            elif chosen := self._choose(connection, group, now, due_by):
                keys = (feed.feed_key for feeds in chosen for feed in feeds)
                sources: dict[int, str] = {}
                for chunk in chunks(keys):
                    sources |= probes.sources_of(connection, chunk)
                probes.hold_group(connection, group.key, self._holder)
                rounds.append(Round(group, chosen, sources, due_by))
        probes.save_groups(connection, groups)
        return rounds

    def _choose(
        self, connection: Connection, group: ProbeGroup, now: int, due_by: int
    ) -> list[list[ProbeCandidate]]:
        """Return the feeds of each probe that pays now, and set when to look again."""
        reach = self._adapters.get(group.platform, group.base_url or None).probe_reach_seconds
        feeds = []
        for feed in probes.candidates(connection, group.key, now):
            if now - feed.looked_at < reach:
                feeds.append(feed)
            else:
                poll_by(connection, feed.feed_key, due_by, "probes cannot see that far back")
        if not (feeds and (batching := self._policies().batching(group.platform))):
            group.next_probe_at = None  # The next fetch of one of its feeds sets it again.
            return []
        candidates = Candidates(batching, *np.array(feeds, np.float64).T[1:])
        chosen = candidates.probes(now)
        group.next_probe_at = next_minute(now) if chosen else candidates.next_probe_at(now)
        return [[feeds[index] for index in probe] for probe in chosen]

    async def _ask(self, round_: Round, feeds: Sequence[ProbeCandidate]) -> ProbeAnswer:
        group = round_.group
        adapter = self._adapters.get(group.platform, group.base_url or None)
        answer = ProbeAnswer(group, feeds, self._now(), round_.due_by)
        subject = " ".join(round_.sources[feed.feed_key] for feed in feeds)
        looked_at = int(min(feed.looked_at for feed in feeds))
        call: Call | None = Call(Kind.PROBE, subject, looked_at=looked_at)
        try:
            while call and answer.requests < self._most_pages:
                ticket = await self._caller.reserve(adapter, call)
                if isinstance(ticket, Wait):
                    answer.problem, answer.wait_until = ticket.reason, ticket.until
                    return answer
                answer.requests += 1
                page = await self._caller.parse(ticket, await self._caller.send(ticket))
                answer.take(page)
                call = page.next
        except HeldError as error:
            answer.requests -= 1
            answer.problem, answer.wait_until = str(error), error.hold.held_until
        except (FetchError, CallError, CredentialError) as error:
            answer.problem, answer.error = redact(str(error)).rstrip("."), type(error)
            if isinstance(error, ThrottledError):
                answer.wait_until = math.ceil(error.until)
        answer.is_whole = call is None
        return answer

    def _record(self, connection: Connection, answer: ProbeAnswer, is_last: bool) -> Recorded:
        recorder = ProbeRecorder(connection, self._dataset, self._adapters, self._policies())
        recorded = recorder.record(answer, self._now())
        if is_last:
            probes.hold_group(connection, answer.group.key, None)
        return recorded
