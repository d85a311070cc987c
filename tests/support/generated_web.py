"""A web of several hosts on 127.0.0.x, whose links, groups and attributes are known."""

import contextlib
import random
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from tests.support.sites import serve_pages

LOOPBACK = "127.0.0.0/8"

# Each group has its own language, generator, type, words, and numbers of images and words.
GROUPS = {
    "news": (("de-DE", "de_de", "DE-de"), "WordPress", "article", 2, 300),
    "shop": (("en-GB", "en_gb", "EN-gb"), "Shopware", "product", 14, 40),
    "docs": (("fr-FR", "fr_fr", "FR-fr"), "Sphinx", "website", 6, 900),
}
WORDS = {
    "news": "election minister council budget strike weather court vote police mayor",
    "shop": "price basket delivery discount shoes jacket size voucher order returns",
    "docs": "function module parameter install syntax compiler array tutorial class thread",
}
INFORMATIVE = ("html:lang", "generator", "og:type")
NEARLY_CONSTANT = ("viewport",)
NEARLY_UNIQUE = ("page-id",)
UNRELATED = ("theme-color",)  # Even and complete, but nothing to do with groups or links.
RARE = ("rating",)  # On one page in twenty.


@dataclass
class Page:
    url: str
    group: str
    # Keys and values in their plain spelling; the HTML varies them.
    attributes: dict = field(default_factory=dict)
    # Without repeats. Some lead to URLs that answer 404, which are not in ``pages``.
    links: list = field(default_factory=list)


class GeneratedWeb(contextlib.ExitStack):
    """``with GeneratedWeb() as web``. Every page can be reached from ``web.seed``.

    Four links in five stay within the group, one page in ten is a dead end, and one in twenty has
    a broken link. Crawl it with the scope ``any``, allowing ``LOOPBACK``.
    """

    def __init__(self, size=240, hosts=6, seed=0):
        super().__init__()
        rng = random.Random(seed)
        bodies = [{} for _ in range(hosts)]
        self.servers = [serve_pages(bodies[at], f"127.0.0.{at + 1}") for at in range(hosts)]
        groups = list(GROUPS)
        pages = [
            Page(f"{self.servers[n % hosts].url}/p{n}.html", groups[n % hosts % len(groups)])
            for n in range(size)
        ]
        _link(pages, rng)
        for n, page in enumerate(pages):
            bodies[n % hosts][f"/p{n}.html"] = _render(n, page, rng)
        self.pages = {page.url: page for page in pages}
        self.seed = pages[0].url
        self.seeds = [page.url for page in pages[:hosts]]

    def __enter__(self):
        for server in self.servers:
            self.enter_context(server)
        return self

    @property
    def requested(self):
        """The URL of every request so far, robots.txt aside."""
        urls = (server.url + each.target for server in self.servers for each in server.requests)
        return [url for url in urls if not url.endswith("/robots.txt")]

    def links_of(self, url):
        return self.pages[url].links if url in self.pages else []

    def depths(self, seeds=None):
        """The distance of every URL, broken ones too, from the nearest seed."""
        found = dict.fromkeys(seeds or [self.seed], 0)
        queue = deque(found)
        while queue:
            url = queue.popleft()
            for target in self.links_of(url):
                if target not in found:
                    found[target] = found[url] + 1
                    queue.append(target)
        return found

    def stationary(self):
        """The long-run share of visits to each URL, for a walk that jumps at dead ends."""
        index = {url: at for at, url in enumerate(self.depths())}
        moves = np.zeros((len(index), len(index)))
        for url, at in index.items():
            targets = [index[target] for target in self.links_of(url) or index]
            moves[at, targets] = 1 / len(targets)
        values, vectors = np.linalg.eig(moves.T)
        shares = vectors[:, values.real.argmax()].real
        return dict(zip(index, (shares / shares.sum()).tolist(), strict=True))


def _link(pages, rng):
    linking = [page for n, page in enumerate(pages) if n % 10 != 9]

    def near(page, candidates):
        alike = [each for each in candidates if each.group == page.group]
        return rng.choice(alike if alike and rng.random() < 0.8 else candidates)

    for n, page in enumerate(pages[1:], 1):
        near(page, linking[: n - n // 10]).links.append(page.url)
    for page in linking:
        # Early pages are popular, which keeps the walk's distribution far from uniform.
        page.links += [near(page, pages[: rng.randint(1, len(pages))]).url for _ in range(4)]
        if rng.random() < 0.05:
            page.links.append(page.url.replace(".html", "-missing.html"))
        page.links = [url for url in dict.fromkeys(page.links) if url != page.url]


def _render(n, page, rng):
    languages, generator, kind, images, length = GROUPS[page.group]
    words = WORDS[page.group].split()
    page.attributes = {
        "html:lang": languages[0],
        "generator": generator,
        "og:type": kind,
        "keywords": ", ".join(rng.sample(words, 3)),
        "description": " ".join(rng.choices(words, k=12)),
        "viewport": "width=device-width" if rng.random() < 0.98 else "width=1024",
        "page-id": f"id-{n}",
        "theme-color": rng.choice(["red", "green", "blue", "black"]),
        **({"rating": rng.choice(["general", "mature"])} if rng.random() < 0.05 else {}),
    }
    metas = "".join(
        f'<meta name="{rng.choice([key, key.title(), key.upper()])}" content="{value}">'
        for key, value in page.attributes.items()
        if ":" not in key
    )
    text = " ".join(rng.choices(words, k=round(length * rng.uniform(0.8, 1.2))))
    anchors = " ".join(f'<a href="{url}">{rng.choice(words)}</a>' for url in page.links)
    return (
        f'<!doctype html><html lang="{rng.choice(languages)}"><meta charset="utf-8">{metas}'
        f'<meta property="og:type" content="{kind}">'
        f"<title>{' '.join(rng.sample(words, 4))} {n}</title>"
        f"{'<img src=photo.png>' * (images + rng.randint(-1, 1))}<p>{text}<p>{anchors}"
    )
