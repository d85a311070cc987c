"""Topics in Debian's manuals, with the truth that their own tables of contents give."""

import hashlib
import random
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from nextpoll.focus.pages import PageContent, read_page
from nextpoll.webpages.documents import read_document

MANUALS = {
    "postgresql": "postgresql-doc-15/html",
    "python": "python3.11/html",
    "handbook-de": "debian-handbook/html/de-DE",
    "handbook-en": "debian-handbook/html/en-US",
}

# A topic is one or more entries of the table of contents, with all that is below them.
TUNING = [
    "postgresql:sql-commands",
    "postgresql:catalogs",
    "postgresql:spi",
    "postgresql:functions",
    "postgresql:client-interfaces",
    "postgresql:admin",
    "postgresql:runtime-config",
    "postgresql:plpgsql+pltcl+plperl+plpython",
    "postgresql:tutorial",
    "postgresql:appendixes",
    "python:c-api/index",
    "python:library/asyncio",
    "python:library/internet",
    "python:tutorial/index",
    "python:library/datatypes",
    "python:library/development+library/debug",
    "handbook-de:unix-services",
    "handbook-de:network-infrastructure+network-services",
]
HOLDOUT = [
    "postgresql:information-schema",
    "postgresql:views",
    "postgresql:datatype",
    "postgresql:ecpg",
    "postgresql:contrib",
    "postgresql:sql",
    "postgresql:internals",
    "postgresql:server-programming",
    "postgresql:reference-client+reference-server",
    "postgresql:indexes+indexam+btree+gist+spgist+gin+brin+hash-index",
    "python:whatsnew/index",
    "python:howto/index",
    "python:library/netdata",
    "python:library/superseded",
    "python:library/text+library/markup",
    "python:library/index",
    "handbook-de:packaging-system+apt+debian-packaging",
    "handbook-de:derivative-distributions",
    "handbook-en:security+advanced-administration",
    "handbook-en:installation+basic-configuration",
]
LAYOUTS = {
    "original": "the manuals as they are",
    "flat": "without up links, and with URLs that say nothing",
    "rewired": "main text and titles only; each page has 3 links into its class and 7 at random",
}


@dataclass(frozen=True)
class Case:
    site: dict[str, PageContent]
    truth: dict[str, bool]

    def seeds(self, draw: int) -> dict[str, bool]:
        """Eight relevant pages and eight others, at random."""
        generator = random.Random(draw)
        return {
            url: relevant
            for relevant in (True, False)
            for url in generator.sample(self.urls(relevant), 8)
        }

    def urls(self, relevant: bool) -> list[str]:
        return [url for url, said in self.truth.items() if said == relevant]


@cache
def read_manual(folder: Path, root: str) -> dict[str, PageContent]:
    """Every page that links lead to from the front page, which comes first."""
    site: dict[str, PageContent] = {}
    queue = [f"{root}/index.html"]
    for url in queue:
        path = folder / url.removeprefix(f"{root}/")
        if url not in site and url.startswith(root) and path.suffix == ".html" and path.is_file():
            site[url] = read_page(url, read_document(url, path.read_bytes()))
            queue += site[url].links
    return site


def load_case(docs: Path, topic: str, layout: str, root: str = "http://manual.test") -> Case:
    manual, _, entries = topic.partition(":")
    site = read_manual(docs / MANUALS[manual], root)
    tops = {f"{root}/{entry}.html" for entry in entries.split("+")}
    assert tops <= site.keys(), f"this edition of the manual lacks {topic}"

    def is_below(url: str | None) -> bool:
        return url in tops or (url in site and is_below(site[url].parent))

    case = Case(site, {url: is_below(url) for url in site})
    if layout == "original":
        return case
    return _flat(case) if layout == "flat" else _rewired(_flat(case))


def _flat(case: Case) -> Case:
    @cache
    def opaque(url: str) -> str:
        return f"http://manual.test/{int(hashlib.sha256(url.encode()).hexdigest()[:12], 16)}"

    site = {}
    for url, page in case.site.items():
        links = {opaque(link): anchor for link, anchor in page.links.items()}
        site[opaque(url)] = replace(page, url=opaque(url), links=links, parent=None)
    return Case(site, {opaque(url): said for url, said in case.truth.items()})


def _rewired(case: Case) -> Case:
    generator = random.Random(0)
    everything, classes = list(case.site), {said: case.urls(said) for said in (True, False)}
    site = {}
    for url, page in case.site.items():
        targets = generator.sample(classes[case.truth[url]], 3) + generator.sample(everything, 7)
        generator.shuffle(targets)
        links = {target: case.site[target].title for target in targets if target != url}
        site[url] = PageContent(url, page.title, page.headings, page.text, links=links)
    return Case(site, case.truth)
