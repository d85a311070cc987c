"""Whatever is done to a file, its reader gives records or one clear error.

For a longer search, set NEXTPOLL_TEST_MUTATION_SECONDS to the time for each kind of file. Only
such a run also checks the time and the memory that each file takes.
"""

import gzip
import os
import random
import resource
import shutil
import time
from contextlib import suppress
from itertools import count

import pytest
from backports import zstd

from nextpoll.errors import NextpollError
from nextpoll.feeds.markup import UnreadableError
from nextpoll.feeds.parsing import parse_feed
from nextpoll.webpages.sitemaps import SitemapError, read_sitemap
from scrapers.feeds.sources import read_sources
from tests.support import CASES, exports
from tests.support.mutations import mutated
from tests.support.post_files import read_posts

SECONDS = float(os.environ.get("NEXTPOLL_TEST_MUTATION_SECONDS", 0))
pytestmark = pytest.mark.timeout(600 + SECONDS)
JSON_FEED = b"""{"items": [{"id": 1, "url": "/a", "content_html": "<p>A", "tags": ["t"],
"date_published": "2 Jul 2024 3:20 pm ET", "attachments": [{"url": "/b"}], "authors": [{}]}]}"""


def search(read, rounds):
    """Calls ``read(draw)`` with one seed after another. A failure names its seed."""
    end, peak = time.monotonic() + SECONDS, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    for seed in count():
        if seed >= rounds and time.monotonic() > end:
            break
        started = time.process_time()
        try:
            read(random.Random(seed))
        except BaseException as error:
            error.add_note(f"The seed was {seed}.")
            raise
        assert not SECONDS or time.process_time() - started < 3, seed
    grown_kb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak
    print(f"{seed:,} files; memory grew by {grown_kb // 1024} MB")
    assert not SECONDS or grown_kb < 400_000


def test_feeds():
    samples = [path.read_bytes() for path in sorted(CASES.glob("feeds/*/*.xml"))] + [JSON_FEED] * 4

    def read(draw):
        with suppress(UnreadableError):
            feed = parse_feed(mutated(draw.choice(samples), draw), "https://example.org/feed")
            assert len({entry.post_id for entry in feed.entries}) == len(feed.entries)

    search(read, 400)


def test_opml(tmp_path):
    samples = [path.read_bytes() for path in sorted(CASES.glob("opml/*/*.opml"))]

    def read(draw):
        (tmp_path / "feeds.opml").write_bytes(mutated(draw.choice(samples), draw))
        with suppress(NextpollError):
            assert all(source.text for source in read_sources(["feeds.opml"], tmp_path, len))

    search(read, 200)


def test_sitemaps():
    samples = [
        path.read_bytes() for path in sorted(CASES.glob("sites/*/www/*map*")) if path.is_file()
    ]
    samples += [
        gzip.compress(samples[0], mtime=0),
        next(CASES.glob("feeds/*/feed.xml")).read_bytes(),
    ]

    def read(draw):
        with suppress(SitemapError):
            assert all(each.url for each in read_sitemap(mutated(draw.choice(samples), draw)))

    search(read, 400)


EXPORTS = {
    "x": exports.X_ARCHIVE,
    "mastodon": exports.MASTODON_ARCHIVE,
    "telegram": exports.TELEGRAM,
    "facebook": exports.FACEBOOK,
    "instagram": exports.instagram(False),
    "zeeschuimer": exports.ZEESCHUIMER,
    "reddit": exports.REDDIT,
    "twarc": exports.TWARC,
}


@pytest.mark.parametrize("kind", EXPORTS)
def test_exports(tmp_path, kind):
    def read(draw):
        folder = exports.written(tmp_path / "export", EXPORTS[kind])
        path = damaged = folder / draw.choice(list(EXPORTS[kind]))
        damaged.write_bytes(mutated(damaged.read_bytes(), draw))
        if kind == "reddit":
            damaged.write_bytes(zstd.compress(damaged.read_bytes()))
        elif kind not in ("zeeschuimer", "twarc"):
            is_packed = draw.random() < 0.3
            path = tmp_path / shutil.make_archive(folder, "zip", folder) if is_packed else folder
        if path.is_file() and draw.random() < 0.3:
            path.write_bytes(mutated(path.read_bytes(), draw))
        with suppress(NextpollError):
            posts = read_posts(path)
            assert posts.height and not posts["feed_id"].has_nulls()

    search(read, 20)
