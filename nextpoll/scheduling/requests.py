"""Lists a replay's requests, with a row for each feed in each."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from nextpoll.arrays import Ints
from nextpoll.scheduling.batches.loop import ENTRY, SAME_PROBE, Records
from nextpoll.scheduling.histories import WARM_UP_POSTS, Histories


def request_frames(log: Iterable[Records], feed_ids: Iterable[str]) -> Iterator[pl.DataFrame]:
    """Turn the pieces of a log into ``request_id``, ``kind``, ``feed_id`` and ``sent_at``."""
    names, kinds = pl.Series(list(feed_ids), dtype=pl.String), pl.Series(["probe", "fetch"])
    sent = 0
    for piece in log:
        entries = np.repeat(piece, np.maximum(piece["kind"], 1))  # Each page is a request.
        if len(entries):
            numbers = sent + np.cumsum(entries["kind"] != SAME_PROBE)
            sent = int(numbers[-1])
            yield pl.DataFrame(
                {
                    "request_id": numbers,
                    "kind": kinds.gather((entries["kind"] > 0).astype(np.uint32)),
                    "feed_id": names.gather(entries["feed"].astype(np.uint32)),
                    "sent_at": pl.Series(entries["sent_at"] * 1000).cast(pl.Datetime("ms", "UTC")),
                }
            )


def log_of_polls(feed: int, polls: Ints, posts: Ints, page_size: int | None) -> Records:
    """Return the log of a feed that is polled alone. Its set-up poll is no request."""
    entries = np.ones(len(polls) - 1, ENTRY)
    entries["sent_at"], entries["feed"] = polls[1:], feed
    if page_size:
        entries["kind"] += (np.diff(np.searchsorted(posts, polls)) - 1).clip(0) // page_size
    return entries


def polls_in(log: Iterable[Records], histories: Histories) -> list[Ints]:
    """Return the times at which each feed is fetched, its set-up poll first."""
    fetches = np.concatenate([piece[piece["kind"] > 0] for piece in log])
    fetches = fetches[np.argsort(fetches["feed"], kind="stable")]
    starts = np.searchsorted(fetches["feed"], np.arange(1, len(histories)))
    parts = np.split(fetches["sent_at"], starts)
    return [
        np.concatenate([[times[WARM_UP_POSTS - 1] + 1], own])
        for times, own in zip(histories, parts, strict=True)
    ]
