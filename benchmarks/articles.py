"""Article text from pages on loopback, from the queue to the warehouse.

``python -m benchmarks.articles [--pages 1000] [--hosts 25] [--folder FOLDER]``

The pages are made up, in the shape of a news site's: 160 KB and 1,300 elements around an article
of 900 words, with menus, teasers, comments, scripts and icons. ``--folder`` serves the HTML files
below it instead. The target is 50 pages per CPU second, start-up included.
"""

import argparse
import json
import os
import random
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import sqlalchemy as sa

from nextpoll.posts import Post
from scrapers.articles.options import ArticleArguments
from scrapers.fetching.process import run_spider
from tests.support.http import Response, Server
from warehouse.datasets import add_feed
from warehouse.feeds.articles import queue_new
from warehouse.feeds.choices import Choices, apply_choices
from warehouse.posts import store_posts
from warehouse.tables.posts import posts
from warehouse.workspace import Workspace

TARGET = 50
_WORDS = [
    "the",
    "council",
    "said",
    "that",
    "it",
    "would",
    "vote",
    "on",
    "a",
    "new",
    "bridge",
    "over",
    "the",
    "river",
    "after",
    "residents",
    "and",
    "firms",
    "complained",
    "of",
    "delays",
    "which",
    "have",
    "cost",
    "the",
    "town",
    "millions",
    "since",
    "the",
    "old",
    "one",
    "closed",
]


def news_page(seed: int) -> tuple[bytes, list[str]]:
    """A page, and the paragraphs of its article. All else that it says has the word 'zzz'."""
    rng = random.Random(seed)

    def words(count: int) -> str:
        return " ".join(rng.choices(_WORDS, k=count)).capitalize()

    def links(count: int) -> str:
        items = (f'<li class="item"><a href="/s/{n}">zzz {words(2)}</a></li>' for n in range(count))
        return f"<ul>{''.join(items)}</ul>"

    icon = f'<svg viewBox="0 0 24 24"><path d="{"M12 2l3 7h7z" * 12}"/></svg>'
    cards = "".join(
        f'<div class="card card--small"><div class="card__media"><img src="/i/{n}.jpg"></div>'
        f'<div class="card__body"><h3><a href="/a/{n}">zzz {words(8)}</a></h3>'
        f'<span class="meta">{icon}<time>{n} hours ago</time></span></div></div>'
        for n in range(30)
    )
    paragraphs = [f"{words(22)}. {words(23)}." for _ in range(20)]
    text = "".join(
        f'<p class="body">{each}</p>' + '<div class="ad-slot"><div></div></div>' * (n % 4 == 3)
        for n, each in enumerate(paragraphs)
    )
    comments = "".join(
        f'<div class="comment"><b>Reader</b><p>zzz {words(30)}.</p></div>' for _ in range(20)
    )
    metas = "".join(f'<meta name="m{n}" content="{words(5)}">' for n in range(40))
    state = json.dumps([words(40) for _ in range(350)])
    html = (
        f"<!doctype html><html lang=en><head><title>{words(8)}</title>{metas}"
        f"<style>{'.a{color:#123;margin:0 auto}' * 900}</style></head><body>"
        f'<header><nav>{links(150)}</nav></header><div class="page"><main><article>'
        f'<h1>{words(8)}</h1><div class="share">{icon * 6}</div>'
        f'<div class="article-body">{text}</div></article><section id="comments">{comments}'
        f'</section><section class="related">{cards}</section></main><aside>{cards}</aside></div>'
        f"<footer>{links(120)}</footer><script>window.state={state}</script></body></html>"
    )
    return html.encode(), paragraphs


def queue(workspace: Workspace, urls: list[str]) -> None:
    found, now = [Post(str(n), None, "Teaser", url=u) for n, u in enumerate(urls)], int(time.time())
    with workspace.database.write() as connection:
        key = add_feed(connection, "default", "feed", platform="web", source=urls[0], now=now)
        apply_choices(connection, "default", {key: Choices(full_text=True)})
        store_posts(connection, "default", {key: found}, now)
        queue_new(connection, "default", {key: found}, now)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=1000)
    parser.add_argument("--hosts", type=int, default=25)
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    files = sorted(options.folder.rglob("*.html"))[: options.pages] if options.folder else []
    pages = [(file.read_bytes(), []) for file in files] or list(map(news_page, range(50)))

    def respond(request):
        if request.path == "/robots.txt":
            return Response(status=404)
        body, _ = pages[int(request.path[1:]) % len(pages)]
        return Response(body, headers={"Content-Type": "text/html"})

    with ExitStack() as stack:
        sites = [stack.enter_context(Server(respond)) for _ in range(options.hosts)]
        workspace = Workspace(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        queue(workspace, [f"{sites[n % len(sites)].url}/{n}" for n in range(options.pages)])
        arguments = ArticleArguments(dataset="default", delay=0, allow_private=["127.0.0.1"])
        before = sum(os.times()[2:4])
        counts = run_spider(workspace, "scrapers.articles.spider:ArticleSpider", arguments)
        seconds = sum(os.times()[2:4]) - before
        with workspace.database.read() as connection:
            texts = connection.execute(sa.select(posts.c.post_id, posts.c.full_text)).all()
    size = sum(len(body) for body, _ in pages) / len(pages) / 1000
    rate = options.pages / seconds
    print(f"{counts}, {size:.0f} KB a page, {seconds:.1f} s CPU: {rate:.0f} pages per CPU second")
    if not files:
        right = sum(
            "zzz" not in (text or "zzz") and all(p in text for p in pages[int(n) % len(pages)][1])
            for n, text in texts
        )
        print(f"whole and without anything around them: {right:,} of {len(texts):,}")
    sys.exit(rate < TARGET)


if __name__ == "__main__":
    main()
