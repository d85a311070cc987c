"""The report on a web sample: what can group its pages, and how far to trust it."""

from dataclasses import dataclass

import polars as pl

from nextpoll.crawling.analysis.clusters import MIN_PAGES
from nextpoll.crawling.analysis.sample import Sample
from nextpoll.crawling.analysis.suitability import CONSTANT_SHARE, Fitness
from nextpoll.crawling.outcomes import Ending
from nextpoll.crawling.report import charts, tables
from nextpoll.plurals import counted
from nextpoll.reports.page import Block, Facts, Folded, Heading, Notice, Report, Section
from nextpoll.times import iso

SIGNIFICANCE = 0.01
_SMALL_SAMPLE = 200
_GOOD_SCORE = 0.1
_WEAK_ASSOCIATION = 0.05

_BIASES = {
    "bfs": "Breadth-first search over-represents pages near its seed and pages with many in-links.",
    "multi-seed": "A multi-seed search over-represents its seeds' sites and their top pages.",
    "random-walk": "A random walk over-represents pages with many in-links.",
}


@dataclass(frozen=True)
class LastPass:
    """How the crawl's latest pass went. ``fetched_at`` is when a page last arrived, in any pass."""

    started_at: int | None = None
    ending: str | None = None
    fetched_at: int | None = None
    put_off: int = 0


@dataclass(frozen=True)
class WebAnalysis:
    """The tables of ``nextpoll.crawling.analysis`` for one crawl.

    ``others`` has a row for each crawl that it was compared with, and ``distances`` the details.
    """

    name: str
    strategy: str
    last_pass: LastPass
    seed: int
    min_share: float
    sample: Sample
    ratings: pl.DataFrame
    pairs: pl.DataFrame
    methods: pl.DataFrame
    clusters: pl.DataFrame
    nodes: pl.DataFrame
    homophily: pl.DataFrame
    others: pl.DataFrame
    distances: pl.DataFrame


def report(analysis: WebAnalysis) -> Report:
    pages = analysis.sample.pages
    facts = {
        "Pages crawled": f"{analysis.nodes.height:,}",
        "Pages analysed": f"{pages.height:,}",
        "Hosts": f"{analysis.nodes['host'].n_unique():,}",
        "Links": f"{analysis.nodes['out_degree'].sum():,}",
    }
    if analysis.last_pass.fetched_at:
        facts["Last fetched"] = _moment(analysis.last_pass.fetched_at)
    answer: list[Block] = [*_warnings(analysis.last_pass), _answer(analysis), Facts(facts)]
    if pages.height < _SMALL_SAMPLE:
        answer.append(Notice(f"With a sample of {pages.height}, these figures are only a hint."))
    return Report(
        title=f"Web sample “{analysis.name}”",
        answer=answer,
        sections=[
            Section("Attributes as groupings", _attributes(analysis)),
            Section("Clusters", _clusters(analysis)),
            Section("Links", _links(analysis)),
            Section("How far to trust the sample", _trust(analysis)),
        ],
        footer=f"Crawl {analysis.name}, strategy {analysis.strategy}, sample seed {analysis.seed}. "
        "Duplicates, redirects and error pages are left out.",
    )


def _moment(seconds: int) -> str:
    return f"{iso(seconds)[:16].replace('T', ' ')} UTC"


def _warnings(last: LastPass) -> list[Notice]:
    if not (last.started_at and last.fetched_at):
        return []
    crawl = f"The crawl of {_moment(last.started_at)}"
    if last.ending == Ending.FAILED:
        old = f"This report describes the pages as they were on {_moment(last.fetched_at)}."
        return [Notice(f"{crawl} failed: no page could be fetched. {old}")]
    if last.ending is None:
        return [Notice(f"{crawl} has not finished, so pages may be missing or out of date.")]
    if last.put_off:
        failed = f"{counted(last.put_off, 'URL')} got no answer, or an error of the server's"
        return [Notice(f"{crawl} is incomplete: {failed}. Their earlier pages, if any, are used.")]
    return []


def _answer(analysis: WebAnalysis) -> str:
    unrelated = _unrelated(analysis)
    good = analysis.ratings.filter(pl.col("score") >= _GOOD_SCORE)["attribute"]
    best = [name for name in good if name not in unrelated]
    sentences = [
        f"These pages are best grouped by {_listed(best[:3], 3)}."
        if best
        else "No attribute sorts these pages into useful groups."
    ]
    for verdict in (Fitness.CONSTANT, Fitness.UNIQUE):
        if names := _with_verdict(analysis, verdict):
            sentences.append(f"{verdict.capitalize()}, and so of no use: {_listed(names, 4)}.")
    if unrelated:
        sentences.append(f"Unrelated to links and to other attributes: {_listed(unrelated, 4)}.")
    for method in analysis.methods.head(1).iter_rows(named=True):
        weak = "only weakly " if method["silhouette"] < tables.WEAK_SILHOUETTE else ""
        sentences.append(f"The pages fall {weak}into {method['clusters']} clusters.")
    return " ".join(sentences)


def _attributes(analysis: WebAnalysis) -> list[Block]:
    blocks: list[Block] = [
        f"These are the attributes that at least {analysis.min_share:.0%} of the pages carry, with "
        "spellings merged. Total is the share of pages with a value, disjoint the share of those "
        "with exactly one, and even the normalised entropy of the groups' sizes. The score is "
        f"their product, or 0 if {CONSTANT_SHARE:.0%} of the pages agree (nearly constant) or most "
        "values are in groups of one or two (nearly unique).",
        tables.ratings(analysis.ratings),
    ]
    if analysis.pairs.height:
        blocks.append(Folded("Pairs of attributes", [tables.pairs(analysis.pairs)]))
    return [*blocks, Folded("Words, links and images", [tables.counts(analysis.sample.pages)])]


def _clusters(analysis: WebAnalysis) -> list[Block]:
    if analysis.methods.is_empty():
        return [f"Clustering needs at least {MIN_PAGES} pages that differ."]
    best, *others = analysis.methods["method"]
    return [
        tables.clusters(analysis.clusters, best),
        tables.methods(analysis.methods),
        charts.silhouettes(analysis.methods),
        *(
            Folded(f"Clusters of {name}", [tables.clusters(analysis.clusters, name)])
            for name in others
        ),
    ]


def _links(analysis: WebAnalysis) -> list[Block]:
    nodes = analysis.nodes
    parts = {"core": "Core", "in": "In", "out": "Out", "rest": "Rest"}
    blocks: list[Block] = [
        "The core is the largest set of pages that all reach each other. In leads to it, and out "
        "is reached from it. A crawl only finds what its seeds reach, so it understates in.",
        Facts(
            {
                label: f"{nodes.filter(part=part).height / nodes.height:.1%}"
                for part, label in parts.items()
            }
        ),
        charts.degrees(nodes),
        tables.top_pages(nodes),
    ]
    if analysis.homophily.height:
        alike = analysis.homophily.filter(pl.col("p_value") <= SIGNIFICANCE)["attribute"].to_list()
        blocks += [
            Heading("Do linked pages resemble each other?"),
            f"More often than by chance, they share {_listed(alike, 6)}."
            if alike
            else "In no attribute more often than by chance.",
            tables.homophily(analysis.homophily),
        ]
    return blocks


def _trust(analysis: WebAnalysis) -> list[Block]:
    blocks: list[Block] = [
        f"No crawl is a uniform sample. {_BIASES.get(analysis.strategy, '')} "
        "A figure on which several strategies agree is less likely to be an artefact of one."
    ]
    if analysis.others.is_empty():
        hint = "Crawl the same pages under another --name and --strategy to compare the samples."
        return [*blocks, Notice(hint)]
    return [
        *blocks,
        tables.other_samples(analysis.others),
        charts.distances(analysis.distances),
    ]


def _unrelated(analysis: WebAnalysis) -> list[str]:
    """List the attributes that split the pages, but might as well have been drawn by lot."""
    if analysis.homophily.is_empty() or analysis.pairs.is_empty():
        return []
    related = analysis.pairs.filter(pl.col("association") >= _WEAK_ASSOCIATION)
    by_chance = analysis.homophily.filter(pl.col("p_value") > SIGNIFICANCE)["attribute"]
    return [name for name in by_chance if name not in {*related["first"], *related["second"]}]


def _with_verdict(analysis: WebAnalysis, verdict: Fitness) -> list[str]:
    return analysis.ratings.filter(verdict=verdict)["attribute"].to_list()


def _listed(names: list[str], most: int) -> str:
    *others, last = (
        names if len(names) <= most + 1 else [*names[:most], f"{len(names) - most} more"]
    )
    return f"{', '.join(others)} and {last}" if others else last
