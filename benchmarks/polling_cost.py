"""What a change costs the poller: its rounds here, against those of another checkout.

``python -m benchmarks.polling_cost CHECKOUT [--feeds 5000] [--turns 5]``

The feeds are those of ``benchmarks.polling``, and the other checkout runs on this environment's
libraries. The two take turns, and the least CPU time of each counts. The target is 5% at most.
"""

import argparse
import multiprocessing
import os
import resource
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.polling import serve
from tests.support import free_port, is_listening, wait_until

TARGET = 1.05
ROUNDS = ("first round", "not modified", "unchanged, but sent whole")
_HOSTS = 250


def rounds(checkout: Path, urls: list[str]) -> list[float]:
    """The CPU seconds of each round's whole command, in a new workspace."""
    with tempfile.TemporaryDirectory() as home:
        environment = {**os.environ, "PYTHONPATH": str(checkout), "NEXTPOLL_HOME": home}

        def run(*arguments: str) -> float:
            command = [sys.executable, "-P", "-m", "pipelines.cli", *arguments]
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            said = subprocess.run(command, env=environment, check=True, capture_output=True).stdout
            assert f": {len(urls):,}" in said.decode() and b"failed" not in said, said
            return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

        Path(home, "list.txt").write_text("\n".join(urls))
        run("add", f"{home}/list.txt", "--no-check")
        poll = ("poll", "--once", "--all", "--delay=0")
        seconds = [run(*poll), run(*poll)]
        with closing(sqlite3.connect(f"{home}/warehouse.sqlite")) as database, database:
            database.execute("UPDATE schedules SET etag = NULL")
        return [*seconds, run(*poll)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--feeds", type=int, default=5000)
    parser.add_argument("--turns", type=int, default=5)
    options, port = parser.parse_args(), free_port()
    urls = [f"http://127.0.0.{n % _HOSTS + 1}:{port}/f{n}" for n in range(options.feeds)]
    checkouts = (options.checkout.resolve(), Path(__file__).parents[1])
    server = multiprocessing.Process(target=serve, args=(port, _HOSTS), daemon=True)
    server.start()
    try:
        wait_until(lambda: is_listening(port))
        for checkout in checkouts:
            rounds(checkout, urls[:1])  # Compiles the policy.
        turns = [[rounds(each, urls) for each in checkouts] for _ in range(options.turns)]
    finally:
        server.kill()
    ratios = []
    for place, name in enumerate(ROUNDS):
        theirs, ours = (min(turn[side][place] for turn in turns) for side in (0, 1))
        ratios.append(ours / theirs)
        print(f"{name}: {ours:.2f} s CPU against {theirs:.2f} s, {ours / theirs - 1:+.1%}")
    sys.exit(max(ratios) > TARGET)


if __name__ == "__main__":
    main()
