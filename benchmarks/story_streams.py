"""Streams of posts made from CrisisLexT26 and StockNet.

Each has ``feed_id``, ``post_id``, ``at``, ``text``, ``repost_of`` and ``event``, in time order.
"""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from nextpoll.stories.stream import StreamPost
from nextpoll.times import DAY, HOUR
from warehouse.imports.options import ImportOptions
from warehouse.imports.store import import_files
from warehouse.workspace import Workspace

_COLUMNS = ("feed_id", "post_id", "at", "text", "repost_of", "event")
TILE_POSTS = 100_000


def read_stream(path: Path) -> pl.DataFrame:
    rows = pl.read_csv(path, infer_schema=False).rename({"retweet_of": "repost_of"}, strict=False)
    missing = {name: pl.lit(None, pl.String) for name in _COLUMNS if name not in rows.columns}
    at = pl.col("published_at").str.to_datetime(time_zone="UTC").dt.epoch("s")
    ids = pl.col("post_id", "repost_of") + f"-{path.name[0]}"
    return rows.with_columns(**missing).with_columns(ids, at=at).select(_COLUMNS)


def stream_posts(stream: pl.DataFrame) -> list[StreamPost]:
    """What a grouper may see, which is not ``event``."""
    rows = stream.select("post_id", "at", "text", "repost_of").iter_rows()
    return [StreamPost(post_id, at, text, repost_of=other) for post_id, at, text, other in rows]


def varied(
    crises: pl.DataFrame,
    stocks: pl.DataFrame,
    events: Sequence[str],
    *,
    sizes: Sequence[int] | None = None,
    unrelated: float = 0,
    seed: int = 0,
) -> pl.DataFrame:
    """Some events, at given sizes, with a share of stock tweets at the same times."""
    random = np.random.default_rng(seed)
    parts = [crises.filter(pl.col("event") == event) for event in events]
    if sizes:
        parts = [_resized(part, size, random) for part, size in zip(parts, sizes, strict=True)]
    related = pl.concat(parts)
    return _mixed(related, stocks, int(len(related) * unrelated / (1 - unrelated)), random)


def with_unrelated(related: pl.DataFrame, others: pl.DataFrame, count: int) -> pl.DataFrame:
    """A stream with the first of some other posts, which are moved to the same times."""
    return _mixed(related, others, count, np.random.default_rng(0))


def import_stream(workspace: Workspace, stream: pl.DataFrame) -> None:
    """Add the posts to the dataset ``posts``, without their labels."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "posts.csv")
        stream.drop("event").rename({"at": "published_at"}).write_csv(file)
        import_files(workspace.database, "posts", {file: ImportOptions()}, int(time.time()))


def long_stream(crises: pl.DataFrame, stocks: pl.DataFrame, tile: int) -> pl.DataFrame:
    """One tile of a stream of any length."""
    return renamed(with_unrelated(crises, stocks, TILE_POSTS - len(crises)), tile)


def renamed(posts: pl.DataFrame, tile: int) -> pl.DataFrame:
    """The same posts later, with other names and links."""
    code = "".join(chr(ord("a") + digit) for digit in divmod(tile, 26)) if tile else ""
    return posts.with_columns(
        pl.col("at") + tile * (posts["at"][-1] - posts["at"][0] + 1),
        pl.col("post_id", "repost_of") + f"-{tile}",
        pl.col("text")
        .str.replace_all(r"(^|\s)(\p{Lu})(\w{4})", f"${{1}}${{2}}{code}${{3}}")
        .str.replace_all(r"([#@$]\w|t\.co/)", f"${{1}}{code}"),
    )


def _resized(posts: pl.DataFrame, size: int, random: np.random.Generator) -> pl.DataFrame:
    """Posts beyond the real ones are made of half the words of two that are close in time."""
    if size <= len(posts):
        return posts[np.sort(random.choice(len(posts), size, replace=False))]
    chosen = random.integers(len(posts), size=size - len(posts))
    near = np.clip(chosen + random.integers(-40, 40, len(chosen)), 0, len(posts) - 1)
    words = [[word for word in text.split() if "://" not in word] for text in posts["text"]]
    texts = [
        " ".join(word for word in words[one] + words[other] if random.random() < 0.5)
        for one, other in zip(chosen, near, strict=True)
    ]
    made = posts[chosen].with_columns(
        pl.col("post_id") + "+" + pl.int_range(pl.len()).cast(pl.String),
        pl.col("at") + pl.Series(random.integers(HOUR, size=len(chosen))),
        text=pl.Series(texts),
    )
    return pl.concat([posts, made])


def _mixed(
    related: pl.DataFrame, stocks: pl.DataFrame, count: int, random: np.random.Generator
) -> pl.DataFrame:
    times = random.choice(related["at"].to_numpy(), count) + random.integers(-DAY, DAY, count)
    unrelated = stocks.head(count).with_columns(at=pl.Series(np.sort(times)))
    return pl.concat([related, unrelated]).sort("at", maintain_order=True)
