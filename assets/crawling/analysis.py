"""What a crawl's metadata can group, the shape of its links, and the report on both."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import dagster as dg
import polars as pl

from assets.checks import check_results, check_specs
from assets.io_manager import result
from assets.metadata import link, shown
from assets.partitions import CRAWLS
from assets.progress import say
from assets.resources import WorkspaceParam
from nextpoll.crawling.analysis.options import AgreementOptions, AnalysisOptions
from nextpoll.crawling.analysis.sample import HOST, Sample
from nextpoll.crawling.analysis.suitability import rate_attributes, rate_pairs, usable
from nextpoll.crawling.report import tables as web_tables
from nextpoll.errors import NextpollError
from nextpoll.reports.page import Notice
from warehouse.crawling.frames import other_samples, read_crawled
from warehouse.derived import Derived, digest
from warehouse.validation.expectations import validate
from warehouse.validation.web_suites import WEB_RULES

GROUP = "web_analysis"


class AnalysisConfig(dg.Config, AnalysisOptions):
    """The settings of the sample that is analysed."""


class AgreementConfig(dg.Config, AgreementOptions):
    """The settings of the comparison with other crawls."""


def _table(
    *kinds: str, deps: Sequence[str] = ()
) -> Callable[[Callable[..., Any]], dg.AssetsDefinition]:
    return dg.asset(partitions_def=CRAWLS, group_name=GROUP, kinds={"polars", *kinds}, deps=deps)


@_table(deps=["page_metadata"])
def page_sample(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam, config: AnalysisConfig
) -> dg.MaterializeResult[Derived]:
    """A seeded random sample of a crawl's pages, with the spellings of their metadata merged."""
    name = context.partition_key
    pages, tags = read_crawled(workspace.artifacts, name, "pages")
    if pages.is_empty():
        raise NextpollError(f"The crawl {name!r} has no pages to analyse. Crawl it again.")
    say(context, f"Analysing {min(config.size, pages.height):,} of {pages.height:,} pages.")
    sample = Sample.draw(pages, config.size, config.seed)
    origin = {
        "strategy": tags["strategy"],
        "pass_number": tags["pass_number"],
        "last_pass": tags.get("last_pass"),
        **config.model_dump(),
    }
    return result(Derived(sample.pages, {"snapshot": digest(sample.pages.rows()), **origin}))


@_table()
def attribute_suitability(page_sample: Derived) -> dg.MaterializeResult[Derived]:
    """One row per common attribute: how total, disjoint and even its groups are. Pairs too."""
    sample, min_share = Sample(page_sample.table), page_sample.origin["min_share"]
    ratings = rate_attributes(sample, min_share)
    pairs = rate_pairs(sample, usable(ratings), min_share)
    rated = Derived(ratings, page_sample.origin, {"pairs": pairs.to_dicts()})
    return result(rated, ratings=shown(web_tables.ratings(ratings)))


@_table("scikitlearn")
def page_clusters(
    page_sample: Derived, attribute_suitability: pl.DataFrame
) -> dg.MaterializeResult[Derived]:
    """One row per sampled page, with its cluster by the best method and by each; 0 is none."""
    from nextpoll.crawling.analysis.clusters import cluster_pages
    from nextpoll.crawling.analysis.descriptions import describe, label_pages, summarise
    from nextpoll.crawling.analysis.views import Views

    origin = page_sample.origin
    views = Views(Sample(page_sample.table), usable(attribute_suitability), origin["seed"])
    found = cluster_pages(views)
    described = describe(views, found)
    facts = {"methods": summarise(found).to_dicts(), "clusters": described.to_dicts()}
    best = {"clusters": shown(web_tables.clusters(described, found[0].method))} if found else {}
    return result(Derived(label_pages(views, found), origin, facts), **best)


@_table("scipy", deps=["page_metadata"])
def link_graph(
    context: dg.AssetExecutionContext,
    workspace: WorkspaceParam,
    page_sample: Derived,
    attribute_suitability: pl.DataFrame,
    page_clusters: pl.DataFrame,
) -> dg.MaterializeResult[Derived]:
    """One row per crawled page, with degrees, PageRank and bow-tie part. Also writes GraphML."""
    from nextpoll.crawling.analysis.graph import homophily, links_among, measure_nodes
    from nextpoll.crawling.analysis.graphml import graphml_lines

    name, origin = context.partition_key, page_sample.origin
    pages = read_crawled(workspace.artifacts, name, "pages")[0].select(
        "number", "url", HOST, "title", "depth"
    )
    edges = links_among(pages, read_crawled(workspace.artifacts, name, "links")[0])
    clusters = page_clusters.select("url", "cluster")
    nodes = measure_nodes(pages, edges).join(clusters, "url", "left", maintain_order="left")
    alike = homophily(
        Sample(page_sample.table), edges, usable(attribute_suitability), origin["seed"]
    )
    path = workspace.write_report(name, "".join(graphml_lines(nodes, edges)), "links.graphml")
    return result(
        Derived(nodes, origin, {"links": edges.height, "homophily": alike.to_dicts()}),
        links=edges.height,
        homophily=shown(web_tables.homophily(alike)),
        open=link(path),
        graphml=dg.MetadataValue.path(path),
    )


@_table("scipy")
def sample_agreement(
    context: dg.AssetExecutionContext,
    workspace: WorkspaceParam,
    config: AgreementConfig,
    page_sample: Derived,
    attribute_suitability: pl.DataFrame,
) -> dg.MaterializeResult[Derived]:
    """One row per other crawl and attribute or count: how far its sample is from this one."""
    from nextpoll.crawling.analysis.agreement import compare_with_others

    others = other_samples(workspace, context.partition_key, page_sample, config.crawls)
    summary, distances = compare_with_others(
        Sample(page_sample.table),
        {(name, each.origin["strategy"]): Sample(each.table) for name, each in others.items()},
        usable(attribute_suitability),
        page_sample.origin["seed"],
    )
    compared = Derived(distances, page_sample.origin, {"others": summary.to_dicts()})
    return result(compared, compared_with=list(others))


@dg.asset(partitions_def=CRAWLS, group_name=GROUP, kinds={"html", "matplotlib"})
def web_report(
    context: dg.AssetExecutionContext,
    workspace: WorkspaceParam,
    page_sample: Derived,
    attribute_suitability: Derived,
    page_clusters: Derived,
    link_graph: Derived,
    sample_agreement: Derived,
) -> dg.MaterializeResult[None]:
    """One offline HTML page: what can group these pages, and how far to trust the sample."""
    from nextpoll.crawling.report import page

    name, origin = context.partition_key, page_sample.origin
    parts = (attribute_suitability, page_clusters, link_graph, sample_agreement)
    if any(part.origin != origin for part in parts):
        raise NextpollError(
            f"The analyses of {name!r} are of different samples. Launch the job 'analyse_crawl'."
        )
    report = page.report(
        page.WebAnalysis(
            name=name,
            strategy=origin["strategy"],
            last_pass=page.LastPass(**(origin.get("last_pass") or {})),
            seed=origin["seed"],
            min_share=origin["min_share"],
            sample=Sample(page_sample.table),
            ratings=attribute_suitability.table,
            pairs=attribute_suitability.frame("pairs"),
            methods=page_clusters.frame("methods"),
            clusters=page_clusters.frame("clusters"),
            nodes=link_graph.table,
            homophily=link_graph.frame("homophily"),
            others=sample_agreement.frame("others"),
            distances=sample_agreement.table,
        )
    )
    path = workspace.write_report(name, report.html(), "web.html")
    said = [each.text if isinstance(each, Notice) else each for each in report.answer[:2]]
    answer = " ".join(each for each in said if isinstance(each, str))
    return dg.MaterializeResult(metadata={"open": link(path), "answer": answer, "report": path})


def _checks(asset: str) -> dg.AssetChecksDefinition:
    @dg.multi_asset_check(
        name=f"validate_{asset}",
        specs=check_specs(asset, WEB_RULES[asset], CRAWLS),
        ins={"stored": dg.AssetIn(asset)},
    )
    def check(
        context: dg.AssetCheckExecutionContext, stored: Derived
    ) -> Iterator[dg.AssetCheckResult]:
        example = "url" if "url" in stored.table.columns else "attribute"
        yield from check_results(
            context, validate(asset, stored.table, WEB_RULES[asset], [example])
        )

    return check


web_checks = [_checks(asset) for asset in WEB_RULES]
