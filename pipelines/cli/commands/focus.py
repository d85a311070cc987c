"""``nextpoll focus``, ``seeds`` and ``bands``."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from nextpoll.names import DEFAULT_NAME
from nextpoll.terminal import say
from pipelines.cli.derived import command
from pipelines.cli.options import Name, Seed

if TYPE_CHECKING:
    from scrapers.focus.arguments import EvaluationOptions, FocusOptions

app = typer.Typer()


def _file(help: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar="FILE", help=help)
    return option


@command(app, options="scrapers.focus.arguments:FocusOptions")
def focus(
    options: "FocusOptions",
    relevant: Annotated[Path | None, _file("URLs of pages on the topic, one a line.")] = None,
    irrelevant: Annotated[Path | None, _file("URLs of pages off the topic.")] = None,
    name: Name = DEFAULT_NAME,
    ask: Annotated[
        Literal["terminal", "web", "later"],
        typer.Option(help="Ask here; wait for answers from 'nextpoll serve'; or leave questions."),
    ] = "terminal",
) -> None:
    """Find the pages on a topic from a few examples, asking only when unsure.

    Give about eight pages of each kind. Run it again, with or without them, to go on.
    """
    from pipelines.cli.asking import asking
    from pipelines.launch import launch, metadata_of
    from warehouse.focus.inputs import read_seeds
    from warehouse.workspace import Workspace

    config = options.model_copy(
        update={
            "relevant": relevant and read_seeds(relevant),
            "irrelevant": irrelevant and read_seeds(irrelevant),
            "wait": options.answers is None and ask != "later",
        }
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
    say("\n".join(hints))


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
    from warehouse.exporter import write_output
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
            write_output(path, "".join(f"# {title}\n{url}\n" for url, title in pages).encode())


@command(app, options="scrapers.focus.arguments:EvaluationOptions")
def bands(
    options: "EvaluationOptions",
    answers: Annotated[Path, _file("Rows of url,relevant, best for every page of the site.")],
    name: Name = DEFAULT_NAME,
) -> None:
    """Compare a topic's band with others, against known answers, and write a report."""
    from pipelines.launch import launch, metadata_of
    from warehouse.workspace import Workspace

    config = options.model_copy(update={"answers": str(answers.absolute())})
    with contextlib.closing(Workspace.from_environment()) as workspace:
        result = launch(workspace, "sweep_band", name, {"band_sweep": config})
    print(metadata_of(result, "band_sweep")["report"])
