"""Focused crawls of Debian's manuals: breadth-first, the published method and the default.

Needs the packages postgresql-doc-15, python3.11-doc and debian-handbook. Crawls are simulated in
memory with the product's own learners; ``--confirm`` checks that against ``nextpoll focus``.
"""

import argparse
import csv
import io
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.focus_topics import HOLDOUT, LAYOUTS, MANUALS, TUNING, Case, load_case
from nextpoll.focus.settings import Classifier, FocusSettings, Method
from nextpoll.focus.simulation import breadth_first, score, simulate
from tests.support.sites import serve_folder

METHODS = {
    "published": FocusSettings(method=Method.PUBLISHED),
    "published-bayes": FocusSettings(method=Method.PUBLISHED, classifier=Classifier.BAYES),
    "published-tree": FocusSettings(method=Method.PUBLISHED, classifier=Classifier.TREE),
    "default": FocusSettings(),
}
FROM_FRONT, FROM_SEEDS = "BFS from the front page", "BFS from the seeds"


def measure(case: Case, draw: int, methods: list[str]) -> Iterator[dict[str, Any]]:
    seeds = case.seeds(draw)
    runs = {
        FROM_FRONT: breadth_first(case.site, [next(iter(case.site))]),
        FROM_SEEDS: breadth_first(case.site, list(seeds)),
        **{name: simulate(case.site, seeds, case.truth, METHODS[name]) for name in methods},
    }
    scores = {name: score(run, case.truth) for name, run in runs.items()}
    relevant = len(case.urls(True))
    for name, result in scores.items():
        yield {
            "method": name,
            "relevant": relevant,
            **asdict(result),
            "bfs_front": scores[FROM_FRONT].fetches_to_90,
            "bfs_seeds": scores[FROM_SEEDS].fetches_to_90,
            # What a crawl that never fetched a wrong page would need, seeds included.
            "fewest_possible": math.ceil(0.9 * relevant) + sum(not said for said in seeds.values()),
        }


def summary(results: pl.DataFrame) -> pl.DataFrame:
    budget = pl.max_horizontal(25, pl.col("judged") // 6)
    return results.group_by("method", maintain_order=True).agg(
        pl.col("precision", "recall", "questions", "fetches").mean(),
        pages_per_question=pl.col("judged").sum() / pl.col("questions").sum(),
        in_budget=(pl.col("questions") <= budget).mean(),
        reached_90=pl.col("fetches_to_90").is_not_null().mean(),
        to_90=pl.col("fetches_to_90").mean(),
        of_bfs_front=(pl.col("fetches_to_90") / pl.col("bfs_front")).mean(),
        of_bfs_seeds=(pl.col("fetches_to_90") / pl.col("bfs_seeds")).mean(),
        least_of_bfs_seeds=(pl.col("fewest_possible") / pl.col("bfs_seeds")).mean(),
    )


def by_topic(results: pl.DataFrame) -> pl.DataFrame:
    def of(method: str, *columns: str) -> list[pl.Expr]:
        chosen = pl.col("method") == method
        return [pl.col(c).filter(chosen).mean().alias(f"{method[:3]}. {c}") for c in columns]

    return results.group_by(pl.col("topic").str.head(36), maintain_order=True).agg(
        pl.col("relevant").first(),
        pl.col("bfs_front", "bfs_seeds").mean(),
        *of("published", "precision", "recall", "questions"),
        *of("default", "precision", "recall", "questions", "fetches_to_90"),
    )


def confirm(docs: Path, topic: str, method: str) -> bool:
    """Whether the command fetches, asks and decides exactly as the simulation does."""
    manual = docs / MANUALS[topic.partition(":")[0]]
    with serve_folder(manual) as server, tempfile.TemporaryDirectory() as folder:
        case = load_case(docs, topic, "original", server.url)
        seeds = case.seeds(0)
        files = {
            "relevant": [url for url, said in seeds.items() if said],
            "irrelevant": [url for url, said in seeds.items() if not said],
            "answers": ["url,relevant", *(f"{url},{said}" for url, said in case.truth.items())],
        }
        for name, lines in files.items():
            Path(folder, name).write_text("\n".join(lines))
        settings = METHODS[method]
        options = [f"--{name}={Path(folder, name)}" for name in files]
        options += [
            "--delay=0",
            f"--method={settings.method}",
            f"--classifier={settings.classifier}",
        ]
        started = time.monotonic()
        _nextpoll(folder, "focus", *options)
        seconds = time.monotonic() - started
        rows = list(csv.DictReader(io.StringIO(_nextpoll(folder, "export", "relevance"))))
    accepted = {row["url"] for row in rows if row["relevant"] == "true"}
    asked = sum(row["decided_by"] == "user" for row in rows)
    run = simulate(case.site, seeds, case.truth, settings)
    same = (accepted, len(rows), asked) == (run.accepted, run.judged, run.questions)
    print(
        f"{topic}, {method}: {'same' if same else 'DIFFERENT'}. Real and simulated: relevant "
        f"{len(accepted)} and {len(run.accepted)}, judged {len(rows)} and {run.judged}, asked "
        f"{asked} and {run.questions}. {len(server.requests)} requests in {seconds:.0f} s."
    )
    return same


def _nextpoll(home: str, *arguments: str) -> str:
    environment = {**os.environ, "NEXTPOLL_HOME": home, "NEXTPOLL_DATABASE_URL": ""}
    command = [sys.executable, "-P", "-m", "pipelines.cli", *arguments]
    return subprocess.run(
        command, env=environment, check=True, capture_output=True, text=True
    ).stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("docs", type=Path, help="where the manuals are, such as /usr/share/doc")
    parser.add_argument("--topics", nargs="+", default=HOLDOUT, help="default: the holdout")
    parser.add_argument("--tuning", action="store_const", const=TUNING, dest="topics")
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--layout", choices=LAYOUTS, default="original")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["published", "default"])
    parser.add_argument("--confirm", action="store_true", help="run the real command as well")
    options = parser.parse_args()
    if options.confirm:
        same = [confirm(options.docs, t, m) for t in options.topics for m in options.methods]
        sys.exit(0 if all(same) else 1)
    rows = []
    for topic in options.topics:
        print(topic, file=sys.stderr)
        case = load_case(options.docs, topic, options.layout)
        for draw in range(options.draws):
            rows += [{"topic": topic, **row} for row in measure(case, draw, options.methods)]
    results = pl.DataFrame(rows, infer_schema_length=None)
    print(f"{len(options.topics)} topics, {options.draws} draws; {LAYOUTS[options.layout]}.")
    with pl.Config(
        tbl_rows=-1,
        tbl_cols=-1,
        tbl_width_chars=300,
        fmt_str_lengths=40,
        float_precision=3,
        tbl_formatting="ASCII_MARKDOWN",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
    ):
        print(by_topic(results), summary(results), sep="\n\n")


if __name__ == "__main__":
    main()
