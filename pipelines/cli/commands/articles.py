"""The command ``articles`` fetches the pages of posts for their text."""

from typing import TYPE_CHECKING

import typer

from nextpoll.names import DEFAULT_NAME
from pipelines.cli.derived import command
from pipelines.cli.options import Name

if TYPE_CHECKING:
    from scrapers.articles.options import ArticleOptions

app = typer.Typer()


@command(app, options="scrapers.articles.options:ArticleOptions")
def articles(options: "ArticleOptions", name: Name = DEFAULT_NAME) -> None:
    """Fetch the articles that wait, as 'poll' does by itself."""
    from nextpoll.feeds.articles import article_summary
    from pipelines.launch import launch, metadata_of
    from warehouse.workspace import Workspace

    run = launch(Workspace.from_environment(), "fetch_articles", name, {"article_texts": options})
    print(article_summary(metadata_of(run, "article_texts")))
