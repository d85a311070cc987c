"""Focused crawls: a topic's pages, its model, its feeds, and how its band compares with others."""

from pathlib import Path

import dagster as dg
import polars as pl
from pydantic import Field

from assets.crawling.samples import CrawlLimits, add_feeds, crawl_metadata
from assets.fetching import FetchConfig, run_spider
from assets.metadata import shown
from assets.partitions import TOPICS
from assets.progress import say, warn
from assets.resources import WorkspaceParam
from nextpoll.crawling.outcomes import CrawlKind
from nextpoll.errors import NextpollError
from nextpoll.focus.seeds import landing_of
from nextpoll.focus.settings import Classifier, Method
from scrapers.focus.arguments import focus_arguments
from warehouse.crawling.crawls import find_crawl
from warehouse.focus import topics
from warehouse.focus.inputs import read_answers

GROUP = "focused_crawling"


class FocusConfig(CrawlLimits):
    """Without seeds, a round goes on as the last one did, but for what is set here."""

    relevant: list[str] | None = Field(default=None, description="URLs of pages on the topic.")
    irrelevant: list[str] | None = Field(default=None, description="URLs of pages off the topic.")
    answers: str | None = Field(
        default=None, description="A file of url,relevant that answers in place of the user."
    )
    method: Method | None = Field(
        default=None, description="PUBLISHED is the baseline from the literature."
    )
    classifier: Classifier | None = Field(
        default=None, description="The published method's classifier; by default MAXENT."
    )
    band: list[float] | None = Field(
        default=None,
        min_length=2,
        max_length=2,
        description="Ask about pages whose probability lies between these two. By default "
        "0.25 and 0.75; in the published method, 0.8 and 0.9.",
    )
    max_questions: int | None = Field(
        default=None, ge=0, description="By default 25, or one for every six pages if that is more."
    )
    max_relevant: int | None = Field(
        default=None, ge=1, description="Stop after this many relevant pages."
    )
    patience: int | None = Field(
        default=None,
        ge=1,
        description="Stop after this many irrelevant pages in a row (50), plus one for every four "
        "relevant pages found.",
    )
    tunnel: int | None = Field(
        default=None, ge=0, description="Follow links through this many irrelevant pages (3)."
    )
    model: str | None = Field(default=None, description="Start from this topic's saved model.")
    feeds_to: str | None = Field(
        default=None, description="The dataset that the feeds of relevant pages are added to."
    )
    wait: bool = Field(
        default=False, description="When only questions are left, wait for their answers."
    )
    restart: bool = Field(default=False, description="Delete the topic's pages and answers first.")


class EvaluationConfig(FetchConfig):
    answers: str | None = Field(
        default=None,
        description="A file of url,relevant. By default the topic's own seeds and answers.",
    )


@dg.asset(partitions_def=TOPICS, group_name=GROUP, kinds={"scrapy", "sql"})
def focused_pages(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam, config: FocusConfig
) -> dg.MaterializeResult[None]:
    """A topic's pages, each judged relevant or not. A round ends when only questions are left."""
    name = context.partition_key
    with workspace.database.read() as connection:
        earlier = find_crawl(connection, CrawlKind.TOPIC, name)
    given = config.model_dump(exclude_defaults=True)
    if config.answers:
        given["answers"] = read_answers(Path(config.answers))
    arguments = focus_arguments(name, given, earlier.arguments if earlier else {})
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
    from nextpoll.focus.sweep import sweep_bands

    with workspace.database.read() as connection:
        topic = topics.topic_named(connection, context.partition_key)
        site = {each.page.url: each.page for each in topics.stored_pages(connection, topic.key)}
        seeds, answered = (
            {page.url: label for page, label in topics.labelled_pages(connection, topic.key, by)}
            for by in ("seed", "user")
        )
        moved = topics.redirects(connection, topic.key)
    if not seeds:
        raise NextpollError(f"The topic {topic.name!r} has no pages yet. Run 'nextpoll focus'.")
    known = read_answers(Path(config.answers)) if config.answers else answered
    given = {**config.model_dump(exclude_defaults=True), "answers": known}
    arguments = focus_arguments(topic.name, given, topic.arguments)
    run_spider(context, workspace, "scrapers.focus.known_pages:KnownPagesSpider", arguments)
    site = {
        page.url: page for page in topics.read_known_pages(workspace.artifacts, topic.name)
    } | site
    truth = {landing_of(url, moved): label for url, label in known.items()} | seeds
    if missing := truth.keys() - site.keys():
        warn(context, f"{len(missing):,} URLs with answers gave no page, such as {min(missing)}.")
    truth = {url: label for url, label in truth.items() if url in site}
    examples = topics.read_model(workspace.artifacts, arguments.model)
    rows = []
    for row in sweep_bands(site, seeds, truth, arguments, examples, moved):
        say(context, f"Simulated the {row['method']} method from {row['low']} to {row['high']}.")
        rows.append(row)
    sweep = pl.DataFrame(rows, schema_overrides={"fetches_to_90": pl.Int64})
    tags = {"known_answers": len(truth), "seeds": list(seeds)}
    workspace.artifacts.write_table(f"focus/{topic.name}/band_sweep.parquet", sweep, tags)
    report = band_report(topic.name, sweep, len(truth), sum(truth.values()))
    path = workspace.write_report(topic.name, report.html(), "bands.html")
    return dg.MaterializeResult(
        metadata={
            "report": dg.MetadataValue.path(path),
            "known_answers": len(truth),
            "table": shown(band_table(sweep)),
            "chart": shown(band_chart(sweep)),
        }
    )
