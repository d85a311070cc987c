"""The ``nextpoll`` command."""

import atexit
import gc
import importlib
import pkgutil
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from nextpoll.errors import users_mistake
from nextpoll.terminal import say
from pipelines.cli import commands
from pipelines.cli.tasks import GroupedByTask


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"nextpoll {version('nextpoll')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Learn when to poll each feed, then poll it: less delay for the same requests.

    Start with 'nextpoll run'. Everything is kept in NEXTPOLL_HOME (default ./.nextpoll).
    """


def application() -> typer.Typer:
    """Gather the commands of every module in ``pipelines.cli.commands``."""
    app = typer.Typer(
        cls=GroupedByTask,
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for module in pkgutil.iter_modules(commands.__path__):
        app.add_typer(importlib.import_module(f"{commands.__name__}.{module.name}").app)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None:
        # The process is ours. Python would search the libraries for garbage again and again as
        # they load, and once more at the exit, which is a quarter of a short command's time.
        gc.set_threshold(20_000)
        atexit.register(gc.freeze)
    try:
        application()(arguments, prog_name="nextpoll")
    except Exception as error:
        if not (mistake := users_mistake(error)):
            raise
        say(f"Error: {mistake}")
        sys.exit(1)
