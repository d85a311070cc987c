"""A small magazine with sections, in English or German, whose URLs give nothing away."""

import random
from dataclasses import dataclass

from nextpoll.crawling.outcomes import CrawlKind
from nextpoll.focus.pages import read_page
from nextpoll.webpages.documents import read_document
from scrapers.focus.arguments import focus_arguments
from scrapers.focus.spider import FocusSpider
from tests.support.spiders import run_here
from warehouse.crawling.crawls import find_crawl

WORDS = {
    "en": {
        "bees": "bees hive honey queen pollen nectar swarm wax colony drone comb apiary",
        "boats": "sail harbour keel anchor mast rudder tide deck hull regatta knot compass",
        "bread": "flour dough oven yeast crust loaf starter knead rye crumb bakery proof",
        "filler": "week people good small place work start find long early home year the and of",
    },
    "de": {
        "bees": "Biene Bienen Honig Königin Königinnen Pollen Schwarm Schwärme Wabe Waben Imker",
        "boats": "Segel Hafen Häfen Kiel Anker Mast Ruder Deck Rumpf Regatta Knoten Kompass",
        "bread": "Mehl Teig Ofen Öfen Hefe Kruste Laib Sauerteig Roggen Krume Bäcker Brötchen",
        "filler": "Woche Leute gut klein Ort Arbeit Anfang lange früh Haus Jahr der die und",
    },
}
SECTIONS = ("bees", "boats", "bread")


@dataclass
class Magazine:
    """By path. The topic is bees."""

    html: dict
    truth: dict

    def seeds(self, root="", count=8):
        return {
            root + path: label
            for label in (True, False)
            for path in [path for path, said in self.truth.items() if said == label][:count]
        }

    def truth_at(self, root):
        return {root + path: said for path, said in self.truth.items()}

    def pages(self, root):
        return {root + path: parsed(root + path, html) for path, html in self.html.items()}

    def files(self, folder, root):
        """Writes the user's three files, and returns their paths."""
        seeds = self.seeds(root)
        lines = {
            "relevant.txt": [url for url in seeds if seeds[url]],
            "irrelevant.txt": [url for url in seeds if not seeds[url]],
            "answers.csv": ["url,relevant"]
            + [f"{url},{str(said).lower()}" for url, said in self.truth_at(root).items()],
        }
        for name, content in lines.items():
            (folder / name).write_text("\n".join(content) + "\n")
        return [folder / name for name in lines]


def parsed(url, html):
    return read_page(url, read_document(url, html.encode()))


def magazine(size=90, language="en", mixed=0, extra=""):
    """``mixed`` pages are half about bees, and every other one of those counts as relevant.

    Each page links to the next of its section, and to three at random. ``extra`` ends each page.
    """
    generator = random.Random(1)
    words = {name: text.split() for name, text in WORDS[language].items()}
    themes = [[SECTIONS[number % 3]] for number in range(size)]
    themes += [["bees", SECTIONS[1 + number // 2 % 2]] for number in range(mixed)]
    vocabularies = [[word for name in theme for word in words[name]] for theme in themes]
    titles = [" ".join(generator.sample(vocabulary, 3)) for vocabulary in vocabularies]
    result = Magazine({}, {})
    for number, vocabulary in enumerate(vocabularies):
        text = generator.choices(vocabulary, k=25) + generator.choices(words["filler"], k=40)
        generator.shuffle(text)
        targets = [(number + 3) % size, *generator.sample(range(len(themes)), 3)]
        if number < mixed:
            targets.append(size + number)
        links = "".join(f'<li><a href="/{target}">{titles[target]}</a>' for target in targets)
        result.html[f"/{number}"] = (
            f'<meta charset="utf-8"><title>{titles[number]}</title><h1>{titles[number]}</h1>'
            f"<p>{' '.join(text)}</p>{extra}<nav><ul>{links}</ul></nav>"
        )
        result.truth[f"/{number}"] = number % 3 == 0 if number < size else number % 2 == 0
    return result


def run_round(workspace, seeds=None, name="default", said=None, **options):
    """One round of the real spider, in this process. Without seeds it goes on from the last."""
    with workspace.database.read() as connection:
        earlier = find_crawl(connection, CrawlKind.TOPIC, name)
    given = {"delay": 0, **options}
    if seeds:
        given["relevant"] = [url for url in seeds if seeds[url]]
        given["irrelevant"] = [url for url in seeds if not seeds[url]]
    arguments = focus_arguments(name, given, earlier.arguments if earlier else {})
    return run_here(workspace, FocusSpider, arguments, said)


def gated_magazine(extra=""):
    """Its last 12 pages are on wasps, which count as relevant, and only they link to each other.

    The model cannot tell from the seeds, so that a crawl with no tunnel stops at the first one.
    """
    made = magazine(size=30, extra=extra)
    made.html["/0"] += '<a href="/w0">more</a>'
    for number in range(12):
        text = f"wasp hornet sting paper nest venom year small {'zz' * (number + 1)}"
        link = f'<a href="/w{number + 1}">more</a>' if number < 11 else ""
        made.html[f"/w{number}"] = f"<title>Wasps {number}</title><p>{text}</p>{link}{extra}"
        made.truth[f"/w{number}"] = True
    return made
