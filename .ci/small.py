"""Uses the Python API where only NumPy, Numba and Polars are installed."""

from datetime import UTC, datetime, timedelta
from importlib.util import find_spec

import polars as pl

import nextpoll

assert not any(map(find_spec, ["dagster", "pydantic", "scipy", "pandas", "pyarrow"]))
now = datetime(2026, 3, 1, tzinfo=UTC)
dates = [now - timedelta(hours=5 * number) for number in range(1, 61)]

scheduler = nextpoll.Scheduler(budget=6)
next_at = scheduler.observe("feed", now, dates)
assert nextpoll.Scheduler.loads(scheduler.dumps()).due(next_at) == ["feed"]
posts = pl.DataFrame({"feed_id": "feed", "published_at": dates})
assert nextpoll.replay(posts, "forecast").metrics["delay_ratio"] < 1
print("Installed with three dependencies: the scheduler and the replay run.")
