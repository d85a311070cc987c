"""``nextpoll web-report``."""

from typing import Annotated

import typer

from pipelines.cli.options import Name, Seed

app = typer.Typer()


@app.command()
def web_report(
    name: Name = "default",
    sample: Annotated[
        int, typer.Option(metavar="N", min=1, max=200_000, help="Pages to analyse.")
    ] = 5000,
    min_share: Annotated[
        float, typer.Option(min=0.001, max=1, help="Rate attributes that this share of pages has.")
    ] = 0.15,
    compare_with: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Another crawl; by default those that share a host. Repeatable."
        ),
    ] = None,
    seed: Seed = 0,
) -> None:
    """Analyse a crawl's stored pages, and write its report and its link graph."""
    from assets.crawling.analysis import AgreementConfig, AnalysisConfig
    from pipelines.launch import launch, metadata_of
    from warehouse.workspace import Workspace

    config = {
        "page_sample": AnalysisConfig(size=sample, seed=seed, min_share=min_share),
        "sample_agreement": AgreementConfig(crawls=compare_with or []),
    }
    result = launch(Workspace.from_environment(), "analyse_crawl", name, config)
    reported = metadata_of(result, "web_report")
    print(reported["answer"])
    print(f"Report: {reported['report']}")
    print(f"Link graph: {metadata_of(result, 'link_graph')['graphml']}")
