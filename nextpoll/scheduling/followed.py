"""What a ``Scheduler`` knows of one feed, and the plain values that this is saved as."""

import base64
from collections import Counter
from dataclasses import dataclass
from typing import Any

from nextpoll.scheduling.memory import Memory


@dataclass(slots=True)
class Followed:
    """A feed. One that was never polled is due since 1970.

    ``ahead`` has the dates that lay in the future when they were first reported, since the memory
    holds those posts under another time.
    """

    due_at: int = 0
    polled_at: int | None = None
    posts_per_day: float = 1.0
    memory: Memory | None = None
    ahead: tuple[int, ...] = ()

    def news_among(self, dates: list[int], now: int) -> list[int]:
        """Return those of a poll's rising dates that were not reported before, and note them."""
        known, self.ahead = self.ahead, tuple(d for d in dates if d >= now or d in self.ahead)
        if self.memory is None:
            return [date for date in dates if date <= now]
        recent = self.memory.recent
        if not known and (not len(recent) or dates[0] > recent[-1]):
            return dates
        # What lies before the memory's reach cannot be told from what is known.
        reach = recent[0] if self.memory.post_count > len(recent) else -1
        seen = Counter(recent[recent.searchsorted(dates[0]) :].tolist())
        seen.update(known)
        return sorted((Counter(date for date in dates if date > reach) - seen).elements())

    def to_record(self) -> dict[str, Any]:
        memory = self.memory
        return {
            "due_at": self.due_at,
            "polled_at": self.polled_at,
            "posts_per_day": self.posts_per_day,
            "ahead": self.ahead,
            "memory": memory
            and {
                "policy": memory.policy,
                "state": base64.b64encode(memory.state).decode(),
                "times": base64.b64encode(memory.times).decode(),
                "post_count": memory.post_count,
            },
        }

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Followed":
        memory = None
        if saved := record["memory"]:
            state, times = (base64.b64decode(saved[n], validate=True) for n in ("state", "times"))
            if len(state) % 8 or len(times) % 8:
                raise ValueError("A feed's numbers are cut short")
            memory = Memory(str(saved["policy"]), state, times, int(saved["post_count"]))
        polled_at = None if record["polled_at"] is None else int(record["polled_at"])
        ahead = tuple(map(int, record["ahead"]))
        return cls(int(record["due_at"]), polled_at, float(record["posts_per_day"]), memory, ahead)
