"""Phrase matching on the Debian manuals, and sitemap reading at and beyond its limits.

Install postgresql-doc-15, python3.11-doc, debian-handbook and debian-reference-de, or name
folders of HTML. Times are CPU seconds.
"""

import argparse
import gzip
import random
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from selectolax.lexbor import LexborHTMLParser

from nextpoll.phrases.glossary import GlossaryEntry
from nextpoll.phrases.matching import Matcher
from nextpoll.webpages.sitemaps import SitemapError, read_sitemap
from nextpoll.webpages.visible_text import visible_text

MANUALS = [
    Path("/usr/share/doc/postgresql-doc-15/html"),
    Path("/usr/share/doc/python3.11/html"),
    Path("/usr/share/doc/debian-handbook/html/de-DE"),
    Path("/usr/share/debian-reference"),
]
SIZES = (100, 1_000, 10_000, 100_000)
PAGES_FOR_REGEX = 30


def cpu_seconds(work: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def draw_phrases(texts: list[str], count: int) -> list[str]:
    """Runs of one to three of the manuals' own words, so that every entry occurs."""
    runs = [
        re.findall(rf"\b[^\W\d_]{{3,}}(?: [^\W\d_]{{2,}}){{{more}}}\b", "\n".join(texts))
        for more in range(3)
    ]
    return random.Random(0).sample(sorted(set().union(*runs)), count)


def matching(texts: list[str]) -> None:
    phrases = draw_phrases(texts, max(SIZES))
    characters = sum(map(len, texts))
    print(f"{len(texts):,} pages, {characters:,} characters")
    seconds = {}
    for size in SIZES:
        started = time.process_time()
        matcher = Matcher([GlossaryEntry(phrase, "") for phrase in phrases[:size]])
        building = time.process_time() - started
        found = sum(len(matcher.find(text)) for text in texts)
        seconds[size] = cpu_seconds(lambda find=matcher.find: [len(find(t)) for t in texts], 2)
        print(
            f"{size:>7,} entries: built in {building:.2f} s, matched in {seconds[size]:.2f} s "
            f"({len(texts) / seconds[size]:,.0f} pages/s), {found:,} entries on pages"
        )
    print(f"From 100 to 100,000 entries: {seconds[100_000] / seconds[100]:.2f} times slower")

    # The alternation has the easier task: no folding, no normalisation, no overlapping matches.
    chosen = sorted(phrases[:10_000], key=len, reverse=True)
    pattern = re.compile(rf"\b(?:{'|'.join(map(re.escape, chosen))})\b")
    matcher = Matcher([GlossaryEntry(phrase, "") for phrase in chosen])
    some = random.Random(0).sample(texts, PAGES_FOR_REGEX)
    theirs = cpu_seconds(lambda: [set(pattern.findall(text)) for text in some])
    ours = cpu_seconds(lambda: [matcher.find(text) for text in some], 3)
    print(
        f"10,000 entries on {len(some)} pages: {ours:.3f} s, against {theirs:.2f} s for a "
        f"regular expression: {theirs / ours:.0f} times faster"
    )


def packed_sitemap(urls: int) -> bytes:
    entry = "<url><loc>https://example.org/news/{}/</loc><lastmod>2024-05-01</lastmod></url>\n"
    return gzip.compress(f"<urlset>{''.join(map(entry.format, range(urls)))}</urlset>".encode())


def read_measured(body: bytes) -> str:
    def peak_megabytes() -> float:
        # Unlike getrusage, this does not inherit the parent's peak.
        return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024

    before, started = peak_megabytes(), time.process_time()
    try:
        outcome = f"{sum(1 for _ in read_sitemap(body)):,} URLs read"
    except SitemapError as error:
        outcome = f"refused, as it {error},"
    seconds = time.process_time() - started
    return f"{outcome} in {seconds:.2f} s; peak memory rose by {peak_megabytes() - before:.1f} MiB"


def sitemaps() -> None:
    bomb = gzip.compress(b"<urlset>") + gzip.compress(b" " * 2**24) * 640
    bodies = {"50,000 URLs": packed_sitemap(50_000), "500,000 URLs": packed_sitemap(500_000)}
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        for name, body in {**bodies, "10 GiB of spaces": bomb}.items():
            print(f"Sitemap of {name}: {fresh.submit(read_measured, body).result()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, default=MANUALS)
    paths = [path for folder in parser.parse_args().folders for path in folder.rglob("*.html")]
    if not paths:
        parser.error("found no HTML files")
    matching([visible_text(LexborHTMLParser(path.read_bytes())) for path in sorted(paths)])
    sitemaps()


if __name__ == "__main__":
    main()
