"""The compiled replay of feeds that share probes. It runs minute by minute, and can be resumed."""

from typing import Any, NamedTuple

import numpy as np

from nextpoll.arrays import Bools, Floats, Ints
from nextpoll.compiled import compiled_in_place, inlined, kernel
from nextpoll.scheduling.batches.decisions import after_fetch, after_probe
from nextpoll.scheduling.batches.filling import fill
from nextpoll.scheduling.forecast.layout import TICK_MARGIN, Record
from nextpoll.scheduling.forecast.rhythm import tick_of
from nextpoll.scheduling.intake import feed_price_factor, take_in
from nextpoll.scheduling.policy import CAPACITY, PRICE, WINDOW, Step, bounded, first_since
from nextpoll.scheduling.replay import UNSCORED, Counts, fetch_shown, lose_oldest
from nextpoll.times import MINUTE

Records = Any

SOURCE = np.dtype(
    [
        ("number", "i8"),  # Its place among all the feeds.
        ("set_up_at", "i8"),
        ("longest", "i8"),
        ("weight", "f8"),
        # Positions among the posts: its first, its end, the first that is not fetched yet, and the
        # first that no probe has counted.
        ("start", "i8"),
        ("end", "i8"),
        ("unseen", "i8"),
        ("uncounted", "i8"),
        ("known", "i8"),
        ("spent", "i8"),  # Requests since the last one that found any of its posts.
        ("owed", "f8"),  # Its shares of probes, less the whole probes that it has paid for.
    ]
)
RUN = np.dtype(
    [
        ("now", "i8"),
        ("joined", "i8"),  # How many feeds have been set up,
        ("count", "i8"),  # and how many of those have not ended.
        ("soonest", "f8"),  # No fetch is due before this.
        ("is_ranked", "i8"),
        ("counts_pages", "i8"),
        ("by_feeds", "i8"),
        ("requests", "i8"),
        ("probes", "i8"),
        ("feed_minutes", "i8"),
        ("logged", "i8"),
    ]
)
# An entry of the log is a fetch with its number of pages, or a feed in a probe.
ENTRY = np.dtype([("sent_at", "i8"), ("feed", "i4"), ("kind", "i4")])
NEW_PROBE, SAME_PROBE = 0, -1


class Posts(NamedTuple):
    """Arrays that run parallel to the times of all feeds' posts. See ``Replay``."""

    times: Ints
    stated: Ints
    known: Ints
    delay_seconds: Counts
    requests: Counts
    lost: Bools


class Feeds(NamedTuple):
    """A group's feeds in the order of their set-up polls. ``forecasts`` names ``states``."""

    sources: Records
    watches: Records
    states: Floats
    forecasts: Records


class Slots(NamedTuple):
    """The feeds that are being watched, with copies of what is read of each every minute."""

    feed: Ints
    fetch_at: Floats
    looked_at: Floats
    pace: Floats
    ranking: Ints
    worth: Floats
    chosen: Ints


class Room(NamedTuple):
    """Single records, and room to work in. An empty ``log`` is not kept."""

    parameters: Floats
    model: Records
    group: Records
    run: Records
    spare: Records
    found: Ints
    log: Records


@compiled_in_place
def run_until(step: Step, until: int, posts: Posts, feeds: Feeds, slots: Slots, room: Room) -> None:
    """Take the minutes up to ``until``: first the fetches that fall in each, then its probes."""
    run, group, sources = room.run[0], room.group[0], feeds.sources
    size, delivers = int(group.size), bool(group.delivers)
    while run.count or run.joined < len(sources):
        now = run.now + MINUTE
        if not run.count:
            now = (tick_of(sources[run.joined].set_up_at - 1) + 1) * MINUTE + TICK_MARGIN
        if now > until:
            return
        run.now = now
        while run.joined < len(sources) and sources[run.joined].set_up_at <= now:
            slots.feed[run.count] = run.joined
            slots.fetch_at[run.count] = sources[run.joined].set_up_at
            run.joined, run.count, run.soonest = run.joined + 1, run.count + 1, 0
            run.is_ranked = False
        group.members = run.count
        run.feed_minutes += run.count
        if run.soonest <= now:
            group.probed = _probed(slots, run.count, size)
            _fetch_due(step, posts, feeds, slots, room)
        if delivers:
            _rank(feeds, slots, run)
        looks = (slots.looked_at, slots.pace, slots.ranking, run.count)
        count = fill(*looks, now, size, delivers, slots.worth, slots.chosen)
        for start in range(0, count, size):
            _probe(step, start, min(start + size, count), posts, feeds, slots, room)


@inlined
def _probed(slots: Slots, count: int, most: int) -> int:
    probed = slot = 0
    while slot < count and probed < most:
        probed, slot = probed + int(slots.pace[slot] > 0), slot + 1
    return probed


@kernel
def _fetch_due(step: Step, posts: Posts, feeds: Feeds, slots: Slots, room: Room) -> None:
    """Fetch the feeds that are due, and let those go whose last post has been found."""
    run, slot = room.run[0], 0
    run.soonest = 1e18
    while slot < run.count:
        if slots.fetch_at[slot] <= run.now:
            index, now = slots.feed[slot], int(slots.fetch_at[slot])
            source, watch = feeds.sources[index], feeds.watches[index]
            if source.unseen < source.end:
                count, asked = _read(step, index, now, 1, posts, feeds, room)
                feed = (room.model[0], feeds.forecasts[index], watch, room.group[0])
                after_fetch(*feed, now, room.found, count, count, asked, source.longest)
            if source.unseen == source.end:
                run.count, run.is_ranked = run.count - 1, False
                slots.feed[slot], slots.fetch_at[slot] = (
                    slots.feed[run.count],
                    slots.fetch_at[run.count],
                )
                slots.looked_at[slot] = slots.looked_at[run.count]
                slots.pace[slot] = slots.pace[run.count]
                continue
            _note(slots, slot, watch)
        run.soonest = min(run.soonest, slots.fetch_at[slot])
        slot += 1


@kernel
def _probe(
    step: Step, start: int, end: int, posts: Posts, feeds: Feeds, slots: Slots, room: Room
) -> None:
    """Send one probe. Its feeds take turns in paying for it, so that all counts stay whole."""
    run, group = room.run[0], room.group[0]
    payer, most = 0, -1e18
    for place in range(start, end):
        index = slots.feed[slots.chosen[place]]
        source = feeds.sources[index]
        while source.uncounted < source.end and posts.times[source.uncounted] < run.now:
            source.uncounted += 1
        source.owed += 1 / (end - start)
        # The metrics know a find by its request, so a feed that gets posts pays first.
        claim = source.owed + 1e9 * group.delivers * (source.uncounted > source.unseen)
        if claim > most:
            payer, most = index, claim
        _log(room, run.now, source.number, NEW_PROBE if place == start else SAME_PROBE)
    feeds.sources[payer].owed -= 1
    feeds.sources[payer].spent += 1
    run.requests, run.probes = run.requests + 1, run.probes + 1

    for place in range(start, end):
        slot = slots.chosen[place]
        index = slots.feed[slot]
        source, watch = feeds.sources[index], feeds.watches[index]
        count = source.uncounted - source.start
        if group.delivers:
            has_news = source.uncounted > source.unseen
            count = _read(step, index, run.now, 0, posts, feeds, room)[0] if has_news else 0
        feed = (room.model[0], feeds.forecasts[index], watch, group)
        after_probe(*feed, run.now, count, room.parameters[CAPACITY], room.spare[0])
        if source.unseen == source.end:
            watch.fetch_at = run.now
        _note(slots, slot, watch)
        run.soonest = min(run.soonest, watch.fetch_at)


@kernel
def _read(
    step: Step, index: int, now: int, cost: int, posts: Posts, feeds: Feeds, room: Room
) -> tuple[int, int]:
    """Find a feed's new posts and step its forecast. Return their number and its interval."""
    run, source, watch = room.run[0], feeds.sources[index], feeds.watches[index]
    first, found, window = source.unseen, room.found, int(room.parameters[WINDOW])
    count = fetch_shown(
        posts.times, posts.stated, first, source.end, now, found, posts.delay_seconds
    )
    source.unseen += count
    if first == source.start:
        for post in range(first, source.unseen):
            posts.delay_seconds[post] = UNSCORED
        # At a first look, a date that lies ahead says nothing of when the post appeared.
        count = first_since(found, count, now + 1)
    else:
        cost += max(count - 1, 0) // window * run.counts_pages
        source.spent, run.requests = source.spent + cost, run.requests + cost
        if cost:
            _log(room, now, source.number, cost)
        if count:
            posts.requests[first], source.spent = source.spent, 0
        if room.parameters[CAPACITY] and count > window:
            end = source.unseen
            lose_oldest(posts.stated[first:end], posts.lost[first:end], found, window)
            count = window
    watch.price_factor = 1 / source.weight
    if run.by_feeds:
        known = posts.known[source.start : source.end]
        take_in(known, source.known, found, count, now)
        source.known += count
        watch.price_factor *= feed_price_factor(known, source.known, now)
    room.parameters[PRICE] = room.group[0].price * watch.price_factor
    seconds = step(room.parameters, feeds.states[index], now, found, count, count)
    return count, bounded(seconds, source.longest)


@kernel
def _rank(feeds: Feeds, slots: Slots, run: Record) -> None:
    """Order the slots by their feeds' usual rates. They are mostly in order already."""
    ranking, rates = slots.ranking, slots.worth
    for slot in range(run.count):
        rates[slot] = feeds.watches[slots.feed[slot]].posts_per_day
        if not run.is_ranked:
            ranking[slot] = slot
    run.is_ranked = True
    for place in range(1, run.count):
        while place and rates[ranking[place - 1]] > rates[ranking[place]]:
            ranking[place - 1], ranking[place] = ranking[place], ranking[place - 1]
            place -= 1


@inlined
def _note(slots: Slots, slot: int, watch: Record) -> None:
    slots.fetch_at[slot], slots.looked_at[slot] = watch.fetch_at, watch.looked_at
    slots.pace[slot] = 1 / watch.ripe_seconds if watch.ripe_seconds else 0.0


@inlined
def _log(room: Room, now: int, feed: int, kind: int) -> None:
    run = room.run[0]
    if run.logged < len(room.log):
        entry = room.log[run.logged]
        entry.sent_at, entry.feed, entry.kind = now, feed, kind
        run.logged += 1
