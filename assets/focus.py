"""Focused crawls: a topic's pages, its model, its feeds, and how its band compares with others."""

from functools import partial
from pathlib import Path

import dagster as dg

from assets.crawling.samples import add_feeds, crawl_metadata
from assets.fetching import run_spider
from assets.metadata import link, shown
from assets.partitions import TOPICS
from assets.progress import say, warn
from assets.resources import WorkspaceParam
from nextpoll.crawling.outcomes import CrawlKind
from scrapers.focus.arguments import EvaluationOptions, FocusOptions, focus_arguments
from warehouse.crawling.crawls import last_arguments
from warehouse.focus import topics
from warehouse.focus.inputs import read_answers

GROUP = "focused_crawling"


class FocusConfig(dg.Config, FocusOptions):
    """The settings of a round. Without seeds, it goes on as the last one did."""


class EvaluationConfig(dg.Config, EvaluationOptions):
    """The settings of a sweep of the band."""


@dg.asset(partitions_def=TOPICS, group_name=GROUP, kinds={"scrapy", "sql"})
def focused_pages(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam, config: FocusConfig
) -> dg.MaterializeResult[None]:
    """A topic's pages, each judged relevant or not. A round ends when only questions are left."""
    name = context.partition_key
    with workspace.database.read() as connection:
        earlier = last_arguments(connection, CrawlKind.TOPIC, name)
    given = config.model_dump(exclude_defaults=True)
    if config.answers:
        given["answers"] = read_answers(Path(config.answers))
    arguments = focus_arguments(name, given, earlier)
    topics.read_model(workspace.artifacts, arguments.model)  # Before a wrong name is stored.
    result = run_spider(context, workspace, "scrapers.focus.spider:FocusSpider", arguments)
    return dg.MaterializeResult(metadata=crawl_metadata(result))


@dg.asset(partitions_def=TOPICS, deps=[focused_pages], group_name=GROUP, kinds={"json"})
def topic_model(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam
) -> dg.MaterializeResult[None]:
    """What a topic has learnt, in a form that another topic can start from."""
    with workspace.database.read() as connection:
        topic = topics.topic_named(connection, context.partition_key)
        own = topics.labelled_pages(connection, topic.key, "seed", "user")
    inherited = topics.read_model(workspace.artifacts, topic.arguments["model"])
    examples = list({page.url: (page, label) for page, label in inherited + own}.values())
    topics.write_model(workspace.artifacts, topic.name, examples)
    relevant = sum(label for _, label in examples)
    return dg.MaterializeResult(metadata={"examples": len(examples), "relevant": relevant})


@dg.asset(partitions_def=TOPICS, deps=[focused_pages], group_name=GROUP, kinds={"sql"})
def topic_feeds(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam
) -> dg.MaterializeResult[None]:
    """The feeds that a topic's relevant pages advertise. They go to its feeds_to, if it has one."""
    with workspace.database.read() as connection:
        topic = topics.topic_named(connection, context.partition_key)
        numbers = topics.relevant_numbers(connection, topic.key)
    metadata = add_feeds(context, workspace, topic, topic.arguments["feeds_to"], numbers)
    return dg.MaterializeResult(metadata=metadata)


@dg.asset(partitions_def=TOPICS, deps=[focused_pages], group_name=GROUP, kinds={"scrapy", "html"})
def band_sweep(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam, config: EvaluationConfig
) -> dg.MaterializeResult[None]:
    """Precision, recall, questions and harvest rate for each band, against known answers."""
    from nextpoll.focus.report import band_chart, band_report, band_table
    from nextpoll.focus.sweep import sweep_bands, truth_about

    with workspace.database.read() as connection:
        topic = topics.topic_named(connection, context.partition_key)
        crawled, answered = topics.crawled_site(connection, topic)
    known = read_answers(Path(config.answers)) if config.answers else answered
    given = {**config.model_dump(exclude_defaults=True), "answers": known}
    arguments = focus_arguments(topic.name, given, topic.arguments)
    run_spider(context, workspace, "scrapers.focus.known_pages:KnownPagesSpider", arguments)
    site = crawled.with_pages(topics.read_known_pages(workspace.artifacts, topic.name))
    truth = truth_about(site, known, partial(warn, context))
    examples = topics.read_model(workspace.artifacts, arguments.model)
    sweep = sweep_bands(site, truth, arguments, examples, partial(say, context))
    tags = {"known_answers": len(truth), "seeds": list(site.seeds)}
    workspace.artifacts.write_table(f"topics/{topic.name}/band_sweep.parquet", sweep, tags)
    report = band_report(topic.name, sweep, len(truth), sum(truth.values()))
    path = workspace.write_report(topic.name, report.html(), "bands.html")
    blocks = {"table": shown(band_table(sweep)), "chart": shown(band_chart(sweep))}
    return dg.MaterializeResult(
        metadata={"open": link(path), "report": path, "known_answers": len(truth), **blocks}
    )
