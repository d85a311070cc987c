"""Measures the semantic method, and origins: ``python -m benchmarks.story_events PART FOLDER``.

FOLDER holds headlines.csv.gz (a sample of the UCI News Aggregator), crises.csv.gz (CrisisLexT26)
and stocks.csv.gz (StockNet). ``speed`` embeds them, and leaves the vectors in ``--cache`` for
``quality``, ``origins`` and ``memory``. Set POLARS_MAX_THREADS=1 to measure one core.
"""

import argparse
import multiprocessing
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from xxhash import xxh3_64_intdigest

from benchmarks.stories import PEER_THRESHOLDS, nearest_earlier_posts, peer_stories
from benchmarks.story_streams import (
    import_stream,
    read_stream,
    renamed,
    stream_posts,
    with_unrelated,
)
from nextpoll.settings import GroupingSettings, StorySettings
from nextpoll.stories.embedding import Encoder
from nextpoll.stories.measures import f1_by_event
from nextpoll.times import DAY
from scrapers.stories.models import cached_model, load_model
from tests.support.stories import group_posts, stored_trees
from warehouse.stories.updating import update_stories
from warehouse.workspace import Workspace

# Enough stock tweets to make half of a stream with 13 crises.
STREAMS = {"headlines": None, "crises": None, "stocks": 12_600}
EMBEDDING_THRESHOLDS = (0.35, 0.4, 0.45, 0.5, 0.55, 0.6)
SEMANTIC = StorySettings(method="semantic")


def stream(folder: Path, name: str) -> pl.DataFrame:
    return read_stream(folder / f"{name}.csv.gz")[: STREAMS[name]]


def digests(texts: Sequence[str]) -> np.ndarray:
    return np.array([xxh3_64_intdigest(text.encode()) for text in texts], np.uint64)


class Recording:
    """The real model, which also keeps what it makes."""

    def __init__(self, model: Encoder) -> None:
        self.model, self.width, self.fingerprint = model, model.width, model.fingerprint
        self.made: list[tuple[np.ndarray, np.ndarray]] = []

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        self.made.append((digests(texts), self.model.embed(texts)))
        return self.made[-1][1]


class Cached:
    """Gives the vectors that ``speed`` made, and with ``every`` runs the model for that share."""

    def __init__(self, cache: Path, every: int = 0) -> None:
        stored = np.load(cache)
        self._vectors, self.width, self.fingerprint = (
            stored["vectors"],
            stored["vectors"].shape[1],
            1,
        )
        self._known, self._rows = np.unique(stored["digests"], return_index=True)
        self._every, self.embedded = every, 0
        self._model = load_model(SEMANTIC.model, print) if every else None

    def rows(self, texts: Sequence[str]) -> np.ndarray:
        return self._rows[np.searchsorted(self._known, digests(texts)) % len(self._known)]

    def knows(self, texts: Sequence[str]) -> np.ndarray:
        return np.isin(digests(texts), self._known)

    def alias(self, known: np.ndarray, rows: np.ndarray) -> None:
        self._known, first = np.unique(known, return_index=True)
        self._rows = rows[first]

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        vectors = self._vectors[self.rows(texts)] * self.knows(texts)[:, None]
        if self._model:
            vectors[:: self._every] = self._model.embed(texts[:: self._every])
            self.embedded += len(texts[:: self._every])
        return vectors


@contextmanager
def imported(posts: pl.DataFrame) -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(Path(folder))
        import_stream(workspace, posts)
        yield workspace
        workspace.close()


def plain_rate(texts: Sequence[str]) -> float:
    """The baseline: posts per CPU second of the model as published, doing nothing but embed."""
    import onnxruntime
    from tokenizers import Tokenizer

    files = cached_model(SEMANTIC.model)
    assert files is not None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(str(files.network), options)
    tokenizer = Tokenizer.from_str(files.tokenizer.read_text("utf-8"))
    tokenizer.padding = None
    compiled, started = tokenizer.compile(), time.process_time()
    tokens = sorted((list(compiled.encode(text).ids) for text in texts), key=len)
    for start in range(0, len(tokens), 16):
        rows = tokens[start : start + 16]
        ids = np.array([row + [0] * (len(rows[-1]) - len(row)) for row in rows])
        mask = np.sign(ids)
        session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids * 0})
    return len(texts) / (time.process_time() - started)


def speed(folder: Path, cache: Path, most: int | None = None) -> None:
    """Through SQLite: reading, embedding, grouping, storing, checkpoints and origins."""
    model = Recording(load_model(SEMANTIC.model, print))
    group_posts([])  # Compiles it.
    print("| Stream | Posts | Posts per CPU second | Bare model | Ratio |\n|---|--:|--:|--:|--:|")
    for name in STREAMS:
        posts = stream(folder, name)[:most]
        with imported(posts) as workspace:
            started = time.process_time()
            done = update_stories(workspace.database, "posts", SEMANTIC, load_model=lambda _: model)
            rate = done.posts / (time.process_time() - started)
        plain = plain_rate(posts["text"].gather_every(10).to_list())
        print(
            f"| {name} | {done.posts:,} | {rate:,.0f} | {plain:,.0f} | {rate / plain:.2f} |",
            flush=True,
        )
    if most:
        return  # A cache must have all posts.
    known, vectors = map(np.concatenate, zip(*model.made, strict=True))
    with cache.open("wb") as file:
        np.savez(file, digests=known, vectors=vectors)


def nearest_by_embedding(vectors: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """After Ray et al. (2024): the nearest post of the last day."""
    nearest, cosines = [], []
    for start in range(0, len(vectors), 500):
        first = np.searchsorted(times, times[start] - DAY)
        block = vectors[start : start + 500] @ vectors[first : start + 500].T
        block[:, start - first :] = np.tril(block[:, start - first :], -1)
        nearest.append(block.argmax(axis=1) + first)
        cosines.append(block.max(axis=1))
    return np.concatenate(nearest), np.concatenate(cosines)


def nearest_centroids(vectors: np.ndarray, threshold: float) -> list[int]:
    sums, centroids, stories, count = np.zeros_like(vectors), np.zeros_like(vectors), [], 0
    for vector in vectors:
        cosines = centroids[: count + 1] @ vector
        story = int(cosines.argmax()) if cosines.max() >= threshold else count
        count += story == count
        sums[story] += vector
        centroids[story] = sums[story] / (np.linalg.norm(sums[story]) or 1)
        stories.append(story)
    return stories


def quality(folder: Path, cache: Path) -> None:
    """Each whole stream is grouped, and each half of its events is scored by itself.

    The peers get the threshold that is best for each stream; the two methods do not.
    """
    print("| Stream | Method | All events | Tuning half | Other half |\n|---|---|--:|--:|--:|")
    for name in ("headlines", "crises"):
        posts = stream(folder, name)
        events, vectors = posts["event"].to_list(), Cached(cache).embed(posts["text"].to_list())
        units = vectors.astype(np.float32)
        units /= np.linalg.norm(units, axis=1, keepdims=True).clip(1)
        by_words = nearest_earlier_posts(posts)
        by_meaning = nearest_by_embedding(units, posts["at"].to_numpy())
        semantic = group_posts(stream_posts(posts), GroupingSettings(method="semantic"), vectors)
        for method, groupings in {
            "semantic": [[node.story for node in semantic]],
            "adaptive": [[node.story for node in group_posts(stream_posts(posts))]],
            "nearest centroid, embeddings": (
                nearest_centroids(units, t) for t in EMBEDDING_THRESHOLDS[:4]
            ),
            "nearest post, embeddings": (
                peer_stories(*by_meaning, t) for t in (*EMBEDDING_THRESHOLDS, 0.7)
            ),
            "nearest post, TF-IDF": (peer_stories(*by_words, each) for each in PEER_THRESHOLDS),
        }.items():
            scored = (f1_by_event(stories, events) for stories in groupings)
            scores = max(([each[event] for event in sorted(each)] for each in scored), key=sum)
            halves = (np.mean(part) for part in (scores, scores[::2], scores[1::2]))
            print(
                f"| {name} | {method} | " + " | ".join(f"{f1:.3f}" for f1 in halves) + " |",
                flush=True,
            )


def true_origins(workspace: Workspace, posts: pl.DataFrame) -> str:
    """Count, of the largest stories that are mostly about an event, those with a true origin.

    It has the story's main label, and is among the first twentieth of its posts with that label.
    """
    labels = dict(posts.select("post_id", "event").iter_rows())
    members: dict[str, list[tuple[int, str | None, bool]]] = {}
    for post_id, story_id, *_, at, is_origin in stored_trees(workspace, "posts"):
        members.setdefault(story_id, []).append((at, labels[post_id], is_origin))
    verdicts = []
    for story in sorted(members.values(), key=len, reverse=True):
        [(main, size)] = Counter(label for _, label, _ in story).most_common(1)
        if main is not None:
            [(began, label, _)] = [member for member in story if member[2]]
            earlier = sum(at < began and other == main for at, other, _ in story)
            verdicts.append(
                (label == main and earlier < size / 20, min(story, key=lambda m: m[0])[1] == main)
            )
    verdicts = verdicts[: min(20, posts["event"].drop_nulls().n_unique())]
    ours, earliest = map(sum, zip(*verdicts, strict=True))
    return f"{ours} of {len(verdicts)} | {earliest} of {len(verdicts)}"


def origins(folder: Path, cache: Path) -> None:
    crises, stocks = stream(folder, "crises"), read_stream(folder / "stocks.csv.gz")
    events = crises["event"].drop_nulls().unique().sort().to_list()
    # Unlabelled posts matched a crisis's keywords but are not about it: the hardest strays.
    hard = crises.filter(pl.col("event").is_in(events[1::2]) | pl.col("event").is_null())
    both = ("adaptive", "semantic")
    print("| Stream | Method | True origins | If the earliest post were taken |\n|---|---|--:|--:|")
    for name, posts, methods in [
        ("the whole file", crises, both),
        (
            "the whole file and as many stock tweets",
            with_unrelated(crises, stocks, len(crises)),
            both[:1],
        ),
        (
            "13 held out, with all unlabelled posts and 50% unrelated in all",
            with_unrelated(hard, stocks, 2 * hard["event"].count() - len(hard)),
            both,
        ),
    ]:
        with imported(posts) as workspace:
            for method in methods:
                update_stories(
                    workspace.database,
                    "posts",
                    StorySettings(method=method),
                    load_model=lambda _: Cached(cache),
                )
                print(f"| {name} | {method} | {true_origins(workspace, posts)} |", flush=True)


def _import_tiles(
    home: Path, folder: Path, cache: Path, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Import a long stream, and return its texts' digests with the rows of their originals."""
    crises, others = (
        stream(folder, "crises"),
        pl.concat([stream(folder, n) for n in ("headlines", "stocks")]),
    )
    tile = with_unrelated(crises, others, len(others))
    rows, known, workspace = Cached(cache).rows(tile["text"].to_list()), [], Workspace(home)
    for number, start in enumerate(range(0, most, len(tile))):
        posts = renamed(tile, number).head(most - start)
        import_stream(workspace, posts)
        known.append(digests(posts["text"].to_list()))
    return np.concatenate(known), np.resize(rows, most)


def memory(folder: Path, cache: Path, most: int, every: int) -> None:
    """The three files over and over, with other names and links each time.

    The model embeds one post in ``every``. The others get the vector of the post that they were
    made from, which is stored and grouped like any other.
    """
    with tempfile.TemporaryDirectory() as home:
        # In a process of its own, so that its memory is not counted.
        with multiprocessing.get_context("spawn").Pool(1) as child:
            aliases = child.apply(_import_tiles, (Path(home), folder, cache, most))
        model = Cached(cache, every)
        model.alias(*aliases)
        resident, started = [], time.process_time()
        print("| Posts | Embedded by the model | Most resident MB | CPU s |\n|--:|--:|--:|--:|")

        def report(message: str) -> None:
            resident.append(psutil.Process().memory_info().rss / 1e6)
            if (done := int(message.split()[1].replace(",", ""))) % 50_000 == 0:
                spent = time.process_time() - started
                print(
                    f"| {done:,} | {model.embedded:,} | {max(resident):.0f} | {spent:.0f} |",
                    flush=True,
                )
                resident.clear()

        database = Workspace(Path(home)).database
        update_stories(database, "posts", SEMANTIC, say=report, load_model=lambda _: model)
        print(f"After finding the origins: {psutil.Process().memory_info().rss / 1e6:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("speed", "quality", "origins", "memory"))
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--cache", type=Path, default=Path(tempfile.gettempdir(), "story-vectors.npz")
    )
    parser.add_argument(
        "--posts", type=int, help="For memory (500,000), and of each file for speed."
    )
    parser.add_argument("--embed-every", type=int, default=25, help="For memory; 1 embeds all.")
    asked = parser.parse_args()
    if asked.part == "speed":
        speed(asked.folder, asked.cache, asked.posts)
    elif not asked.cache.exists():
        speed(asked.folder, asked.cache)
    if asked.part == "memory":
        memory(asked.folder, asked.cache, asked.posts or 500_000, asked.embed_every)
    elif asked.part != "speed":
        {"quality": quality, "origins": origins}[asked.part](asked.folder, asked.cache)


if __name__ == "__main__":
    main()
