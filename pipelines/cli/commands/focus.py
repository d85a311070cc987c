"""``nextpoll focus``, ``seeds`` and ``bands``."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from nextpoll.errors import NextpollError
from nextpoll.names import DEFAULT_NAME
from pipelines.cli.crawl_options import MaxDepth, MaxPages, Scope
from pipelines.cli.options import AllowPrivate, Delay, Name, Seed

app = typer.Typer()


def _file(help: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar="FILE", help=help)
    return option


@app.command()
def focus(
    relevant: Annotated[Path | None, _file("URLs of pages on the topic, one a line.")] = None,
    irrelevant: Annotated[Path | None, _file("URLs of pages off the topic.")] = None,
    answers: Annotated[
        Path | None, _file("Rows of url,relevant that answer questions in your place.")
    ] = None,
    name: Name = DEFAULT_NAME,
    ask: Annotated[
        Literal["terminal", "web", "later"],
        typer.Option(help="Ask here; wait for answers from 'nextpoll serve'; or leave questions."),
    ] = "terminal",
    method: Annotated[
        Literal["default", "published"] | None,
        typer.Option(help="'published' is the baseline from the literature."),
    ] = None,
    classifier: Annotated[
        Literal["maxent", "bayes", "tree"] | None,
        typer.Option(help="The published method's classifier.  [default: maxent]"),
    ] = None,
    band: Annotated[
        tuple[float, float] | None,
        typer.Option(
            metavar="LOW HIGH",
            help="Ask about probabilities in this band.  [default: 0.25 0.75; published: 0.8 0.9]",
        ),
    ] = None,
    max_questions: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, help="[default: 25, or one for every six pages]"),
    ] = None,
    max_relevant: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Stop after N relevant pages.")
    ] = None,
    patience: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            help="Stop after N irrelevant pages in a row, plus one for every four relevant pages "
            "found.  [default: 50]",
        ),
    ] = None,
    tunnel: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, help="Go through N irrelevant pages.  [default: 3]"),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="TOPIC", help="Start from what another topic has learnt.")
    ] = None,
    feeds_to: Annotated[
        str | None,
        typer.Option(metavar="DATASET", help="Add the feeds of relevant pages to this dataset."),
    ] = None,
    restart: Annotated[
        bool, typer.Option("--restart", help="Delete the topic's pages and answers first.")
    ] = False,
    scope: Scope = None,
    max_pages: MaxPages = None,
    max_depth: MaxDepth = None,
    seed: Seed = 0,
    delay: Delay = None,
    allow_private: AllowPrivate = None,
) -> None:
    """Find the pages on a topic from a few examples, asking only when unsure.

    Give about eight pages of each kind. Run it again, with or without them, to go on.
    """
    from assets.focus import FocusConfig
    from nextpoll.focus.settings import Classifier, Method
    from pipelines.cli.asking import asking
    from pipelines.launch import launch, metadata_of
    from warehouse.focus.inputs import read_seeds
    from warehouse.workspace import Workspace

    config = FocusConfig(
        relevant=read_seeds(relevant) if relevant else None,
        irrelevant=read_seeds(irrelevant) if irrelevant else None,
        answers=str(answers.absolute()) if answers else None,
        method=Method(method) if method else None,
        classifier=Classifier(classifier) if classifier else None,
        band=list(band) if band else None,
        max_questions=max_questions,
        max_relevant=max_relevant,
        patience=patience,
        tunnel=tunnel,
        model=model,
        feeds_to=feeds_to,
        wait=answers is None and ask != "later",
        restart=restart,
        scope=scope,
        max_pages=max_pages,
        max_depth=max_depth,
        seed=seed,
        delay=delay,
        allow_private=allow_private or [],
    )
    with contextlib.closing(Workspace.from_environment()) as workspace:
        attended = asking(workspace, name, in_terminal=ask == "terminal")
        with attended if config.wait else contextlib.nullcontext():
            result = launch(workspace, "focus", name, {"focused_pages": config})
    found = metadata_of(result, "focused_pages")
    print(
        f"{found['relevant']:,} of {found['judged']:,} pages are relevant. "
        f"Questions asked: {found['answered']:,}."
    )
    hints = [f"For the list, run 'nextpoll export relevance --name {name}'."]
    if found["ending"] == "max_pages":
        hints.append("The limit on pages was reached. Raise --max-pages to go on.")
    if found["waiting"]:
        hints.append(
            f"Questions waiting: {found['waiting']}. Answer them with "
            f"'nextpoll focus --name {name}', or in 'nextpoll serve' at /topics/{name}."
        )
    print(*hints, sep="\n", file=sys.stderr)


@app.command()
def seeds(
    words: Annotated[list[str], typer.Argument(help="Words that describe the topic.")],
    relevant: Annotated[Path | None, _file("Write the best matches here.")] = None,
    irrelevant: Annotated[Path | None, _file("Write pages without the words here.")] = None,
    count: Annotated[int, typer.Option(metavar="N", min=1, help="Pages of each kind.")] = 8,
    seed: Seed = 0,
) -> None:
    """Suggest seeds for a topic, by searching the pages crawled so far."""
    from nextpoll.focus.seeds import CLASS_NAMES, suggest_seeds
    from pipelines.cli.asking import printable
    from warehouse.focus.inputs import known_pages
    from warehouse.workspace import Workspace

    with (
        contextlib.closing(Workspace.from_environment()) as workspace,
        workspace.database.read() as connection,
    ):
        suggested = suggest_seeds(known_pages(connection), " ".join(words), count, seed)
    for label, path in ((True, relevant), (False, irrelevant)):
        pages = [(page.url, printable(page.title)) for page in suggested[label]]
        for url, title in pages:
            print(CLASS_NAMES[label], url, title, sep="\t")
        if path:
            try:
                path.write_text("".join(f"# {title}\n{url}\n" for url, title in pages), "utf-8")
            except OSError as error:
                raise NextpollError(
                    f"Cannot write {path}: {error.strerror}. Choose another file."
                ) from None


@app.command()
def bands(
    answers: Annotated[Path, _file("Rows of url,relevant, best for every page of the site.")],
    name: Name = DEFAULT_NAME,
    delay: Delay = None,
    allow_private: AllowPrivate = None,
) -> None:
    """Compare a topic's band with others, against known answers, and write a report."""
    from assets.focus import EvaluationConfig
    from pipelines.launch import launch, metadata_of
    from warehouse.workspace import Workspace

    config = EvaluationConfig(
        answers=str(answers.absolute()), delay=delay, allow_private=allow_private or []
    )
    with contextlib.closing(Workspace.from_environment()) as workspace:
        result = launch(workspace, "sweep_band", name, {"band_sweep": config})
    print(metadata_of(result, "band_sweep")["report"])
