"""Measures stories: ``python -m benchmarks.stories PART CRISES.csv STOCKS.csv``.

The files are CrisisLexT26, with an ``event`` column, and StockNet, with ``retweet_of``.
``against`` compares the default method's speed with that of another ``--checkout``.
Set POLARS_MAX_THREADS=1 to measure one core.
"""

import argparse
import multiprocessing
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from benchmarks.story_streams import (
    TILE_POSTS,
    import_stream,
    long_stream,
    read_stream,
    stream_posts,
    varied,
)
from nextpoll.settings import GroupingSettings, PublishedSettings, StorySettings
from nextpoll.stories.grouper import Grouper
from nextpoll.stories.measures import best_match_f1, edge_accuracy
from nextpoll.stories.queries import parse_query
from nextpoll.stories.stream import place
from nextpoll.times import DAY, iso
from tests.support.stories import NothingEarlier, group_posts
from warehouse.stories.index import current_index
from warehouse.stories.search import search
from warehouse.stories.updating import update_stories
from warehouse.workspace import Workspace

PEER_THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5)
PUBLISHED_THRESHOLDS = (0.2, 0.3, 0.4)


def nearest_earlier_posts(stream: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The peer's rule (ina-foss/twembeddings): TF-IDF cosine with the posts of the last day."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    texts = stream["text"].str.replace_all(r"https?://\S+|@\w+", " ")
    vectors = TfidfVectorizer(stop_words="english", binary=True, dtype=np.float32).fit_transform(
        texts
    )
    times, nearest, cosines = stream["at"].to_numpy(), [], []
    for start in range(0, len(stream), 500):
        first = np.searchsorted(times, times[start] - DAY)
        block = (vectors[start : start + 500] @ vectors[first : start + 500].T).toarray()
        block[:, start - first :] = np.tril(block[:, start - first :], -1)
        nearest.append(block.argmax(axis=1) + first)
        cosines.append(block.max(axis=1))
    return np.concatenate(nearest), np.concatenate(cosines)


def peer_stories(nearest: np.ndarray, cosines: np.ndarray, threshold: float) -> list[int]:
    stories: list[int] = []
    for post, (other, cosine) in enumerate(zip(nearest.tolist(), cosines.tolist(), strict=True)):
        stories.append(stories[other] if cosine >= threshold else post)
    return stories


def quality_streams(
    crises: pl.DataFrame, stocks: pl.DataFrame
) -> Iterator[tuple[str, pl.DataFrame]]:
    events = crises["event"].drop_nulls().unique().sort().to_list()
    tuning, held_out = events[::2], events[1::2]
    yield "the whole file", crises
    yield "13 events used for tuning", varied(crises, stocks, tuning)
    yield "13 held out", varied(crises, stocks, held_out)
    yield "13 held out, 50% unrelated", varied(crises, stocks, held_out, unrelated=0.5)
    sizes = np.geomspace(40, 3000, 13).astype(int).tolist()
    yield "13 held out of 40 to 3,000", varied(crises, stocks, held_out, sizes=sizes, unrelated=0.3)
    yield (
        "13 held out of 50, 90% unrelated",
        varied(crises, stocks, held_out, sizes=[50] * 13, unrelated=0.9),
    )
    yield (
        "6 held out of 3,000, 50% unrelated",
        varied(crises, stocks, held_out[:12:2], sizes=[3000] * 6, unrelated=0.5),
    )
    yield "3 held out, 80% unrelated", varied(crises, stocks, held_out[1::4], unrelated=0.8)
    yield "2 held out of 5,000", varied(crises, stocks, held_out[3::8], sizes=[5000] * 2)


def quality(crises: pl.DataFrame, stocks: pl.DataFrame) -> None:
    """The other methods get the threshold that is best for each stream; the default does not."""
    print("| Stream | Posts | Published | Peer's rule | Default | Default, strict |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, stream in quality_streams(crises, stocks):
        posts, events = stream_posts(stream), stream["event"].to_list()
        published = max(
            best_match_f1([node.story for node in group_posts(posts, settings)], events)
            for threshold in PUBLISHED_THRESHOLDS
            for settings in [
                GroupingSettings(
                    method="published", published=PublishedSettings(threshold=threshold)
                )
            ]
        )
        found = nearest_earlier_posts(stream)
        peer = max(best_match_f1(peer_stories(*found, each), events) for each in PEER_THRESHOLDS)
        stories = [node.story for node in group_posts(posts)]
        default, strict = (best_match_f1(stories, events, strict=each) for each in (False, True))
        print(
            f"| {name} | {len(posts):,} | {published:.2f} | {peer:.2f} "
            f"| {default:.3f} | {strict:.2f} |",
            flush=True,
        )


def modes(crises: pl.DataFrame, stocks: pl.DataFrame, most: int) -> None:
    tiles = range(-(-most // TILE_POSTS))
    mixed = stream_posts(pl.concat([long_stream(crises, stocks, tile) for tile in tiles]))
    streams = [("crises", stream_posts(crises)), ("stocks", stream_posts(stocks)[:most])]
    streams += [("mixed", mixed[: most // part]) for part in (8, 4, 1)]
    print(
        "| Method | Stream | Posts | Mode | Stories | Accuracy | Full's edges | Pool MB | CPU s |"
    )
    print("|---|---|--:|---|--:|--:|--:|--:|--:|")
    for method in ("adaptive", "published"):
        group_posts(mixed[:10], GroupingSettings(method=method))  # Compiles it.
        for name, posts in streams:
            for mode in ("full", "partial", "bundle-limit"):
                started = time.process_time()
                grouper = Grouper(GroupingSettings(method=method, mode=mode))
                forest = place(grouper, posts, NothingEarlier()).forest
                seconds = time.process_time() - started
                parents = [node.parent for node in forest.nodes.values()]
                if mode == "full":
                    full = parents
                print(
                    f"| {method} | {name} | {len(posts):,} | {mode} | {len(forest.stories):,} "
                    f"| {edge_accuracy(parents, full):.1%} | {edge_accuracy(full, parents):.1%} "
                    f"| {sum(array.nbytes for array in grouper.pool) / 1e6:.0f} | {seconds:.1f} |",
                    flush=True,
                )


def _import_tiles(home: Path, crises_path: Path, stocks_path: Path, tiles: int) -> None:
    crises, stocks = read_stream(crises_path), read_stream(stocks_path)
    workspace = Workspace(home)
    for tile in range(tiles):
        import_stream(workspace, long_stream(crises, stocks, tile))


def scale(crises_path: Path, stocks_path: Path, posts: int) -> None:
    """Through the warehouse: reading, grouping, storing and checkpoints. Then index and search."""
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, so that its memory is not counted.
        with multiprocessing.get_context("spawn").Pool(1) as child:
            child.apply(
                _import_tiles, (Path(folder), crises_path, stocks_path, posts // TILE_POSTS)
            )
        workspace = Workspace(Path(folder))
        group_posts([], GroupingSettings())  # Compiles it.
        start = last = time.process_time(), time.perf_counter()
        print("| Posts | Posts per CPU second | Per wall second | Resident MB |\n|--:|--:|--:|--:|")

        def report(message: str) -> None:
            nonlocal last
            if (done := int(message.split()[1].replace(",", ""))) % TILE_POSTS == 0:
                now, resident = (
                    (time.process_time(), time.perf_counter()),
                    psutil.Process().memory_info().rss,
                )
                cpu, wall = (TILE_POSTS / (new - old) for new, old in zip(now, last, strict=True))
                print(f"| {done:,} | {cpu:,.0f} | {wall:,.0f} | {resident / 1e6:.0f} |", flush=True)
                last = now

        update_stories(workspace.database, "posts", StorySettings(), say=report)
        current_index(workspace, "posts")
        indexing, both = time.process_time() - last[0], time.process_time() - start[0]
        print(f"\nPer CPU second: {posts / indexing:,.0f} indexed, {posts / both:,.0f} in all.")
        searches(workspace, long_stream(read_stream(crises_path), read_stream(stocks_path), 0))


# Imports a file and times its grouping, with what every release has.
_TIMED = """
import sys, tempfile, time
from pathlib import Path
from warehouse.imports.store import ImportOptions, import_files
from warehouse.stories.updating import StorySettings, update_stories
from warehouse.workspace import Workspace

with tempfile.TemporaryDirectory() as home:
    database = Workspace(Path(home)).database
    for name, file in zip(("few", "posts"), sys.argv[1:]):
        import_files(database, name, {Path(file): ImportOptions()}, int(time.time()))
    update_stories(database, "few", StorySettings())  # Compiles it.
    started = time.process_time()
    posts = update_stories(database, "posts", StorySettings()).posts
    print(posts / (time.process_time() - started))
"""


def against(crises: pl.DataFrame, stocks: pl.DataFrame, other: Path, most: int) -> None:
    """Through the warehouse, on one tile. The two run at the same time, so both meet one load."""
    with tempfile.TemporaryDirectory() as folder:
        few, file = Path(folder, "few.csv"), Path(folder, "posts.csv")
        posts = long_stream(crises, stocks, 0).drop("event").rename({"at": "published_at"})
        posts.head(50).write_csv(few)
        posts.head(most).write_csv(file)
        print("| Posts per CPU second | In the other checkout | Ratio |\n|--:|--:|--:|")
        for _ in range(3):
            runs = [
                subprocess.Popen(
                    [sys.executable, "-c", _TIMED, few, file],
                    cwd=root,
                    stdout=subprocess.PIPE,
                )
                for root in (Path(__file__).parents[1], other.resolve())
            ]
            ours, theirs = (float(run.communicate()[0]) for run in runs)
            print(f"| {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.2f} |", flush=True)


def searches(workspace: Workspace, tile: pl.DataFrame) -> None:
    """Words are drawn from posts, so common ones are asked for most, which is the slow case."""
    random, times = np.random.default_rng(0), []
    for number, (text, at) in enumerate(tile.sample(300, seed=0).select("text", "at").iter_rows()):
        words = [word for word in text.split() if word.strip("#$").isalpha()] or ["stock"]
        start = random.integers(len(words))
        chosen = " ".join(words[start : start + 1 + number % 3])
        written = f'"{chosen}"' if number % 10 == 1 else chosen
        since = iso(at) if number % 5 == 0 else ""
        cpu, wall = time.process_time(), time.perf_counter()
        search(workspace, "posts", parse_query(written, since=since))
        times.append((time.process_time() - cpu, time.perf_counter() - wall))
    for kind, column in zip(("CPU", "wall"), np.array(times).T * 1000, strict=True):
        median, high = np.percentile(column, [50, 95])
        print(f"Search, {kind}: median {median:.0f} ms, 95th percentile {high:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("quality", "modes", "scale", "against"))
    parser.add_argument("crises", type=Path)
    parser.add_argument("stocks", type=Path)
    parser.add_argument(
        "--posts",
        type=int,
        help="Default: 200,000 for modes, a million for scale, 100,000 for against.",
    )
    parser.add_argument("--checkout", type=Path, help="For against. It runs with our libraries.")
    asked = parser.parse_args()
    if asked.part == "scale":
        scale(asked.crises, asked.stocks, asked.posts or 1_000_000)
    elif asked.part == "against":
        most = asked.posts or TILE_POSTS
        against(read_stream(asked.crises), read_stream(asked.stocks), asked.checkout, most)
    elif asked.part == "modes":
        modes(read_stream(asked.crises), read_stream(asked.stocks), asked.posts or 200_000)
    else:
        quality(read_stream(asked.crises), read_stream(asked.stocks))


if __name__ == "__main__":
    main()
