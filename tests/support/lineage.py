"""Takes a workspace through the whole lineage, from the command line and on local servers."""

import time

import numpy as np

from nextpoll.times import DAY
from tests.support.blogs import Blog, Blogs
from tests.support.directory import directory
from tests.support.histories import feed_times
from tests.support.http import Server
from tests.support.platforms import DOUBLES, Reply, account
from tests.support.sites import html, serve_pages

NEWS = "Earthquake closes the harbour bridge in Valparaiso #ValpoQuake"
HISTORY = 60


def run_lineage(cli):
    """Two blogs and four accounts get ``HISTORY`` posts each; then each account tells the news."""
    now, random = int(time.time()), np.random.default_rng(0)

    def history():
        times = feed_times(random, HISTORY, per_day=4)
        return (times - times[-1] + now - DAY).tolist()

    accounts = [account(number, about=("Birds", "Old maps")[number % 2]) for number in range(2, 6)]
    for each in accounts:
        for at in history():
            each.publish(at)
    accounts[0].posts[-1].replies.append(Reply(11))
    quick = ("--delay", 0)
    with (
        Blogs({name: Blog(history(), window=25, paging="wordpress") for name in "ab"}) as blogs,
        serve_pages(_advertising(blogs)) as site,
        Server(directory(["Birds", "Birds/Old_maps", "Birds/Owls", "Old_maps"])) as categories,
        DOUBLES["mastodon"](accounts[:2]) as mastodon,
        DOUBLES["bluesky"](accounts[2:]) as bluesky,
    ):
        cli(
            "crawl", site.url, "--strategy", "bfs", "--name", "web", "--feeds-to", "default", *quick
        )
        cli("keywords", f"{categories.url}/en/", *quick)
        for double in (mastodon, bluesky):
            cli("discover", "--platform", double.platform, "--base-url", double.url, *quick)
        cli("collect", *quick)
        cli("run", "--window", 20, "--budget", 12)
        for number, each in enumerate(accounts):
            each.publish(now - 600 + number, f"{NEWS} report{number}")
        cli("poll", "--once", "--all", *quick)
    cli("stories")


def _advertising(blogs):
    link = '<link rel="alternate" type="application/rss+xml" href="{}">'
    pages = {f"/{name}": html(name, head=link.format(blogs.address(name))) for name in blogs.blogs}
    return {"/": html("Home", *pages), **pages}
