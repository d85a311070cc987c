"""A command's flags come from the model of its options."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import pytest
import typer
from pydantic import Field
from typer.testing import CliRunner

from nextpoll.options import LAUNCHPAD_ONLY, FetchOptions, Flag
from pipelines.cli.derived import command
from warehouse.paths import InputFile


class Method(StrEnum):
    PLAIN = "plain"
    FANCY = "very-fancy"


class Example(FetchOptions):
    pages: int = Field(default=5, ge=1, le=9, description="So many pages.")
    everything: Annotated[bool, Flag("--all")] = False
    wait: bool = True
    method: Method | None = None
    case: Literal["auto", "exact"] = "auto"
    band: list[float] | None = Field(default=None, min_length=2, max_length=2)
    path: Annotated[InputFile | None, Flag("--glossary", "FILE")] = None
    answers: InputFile | None = None
    hidden: Annotated[int, LAUNCHPAD_ONLY] = 0
    url: str | None = None


def run(*arguments):
    app, received = typer.Typer(rich_markup_mode=None, callback=lambda: None), []

    @command(app, options=f"{__name__}:Example", fetching="nextpoll.options:FetchOptions")
    def try_it(options, fetching, url: Annotated[str, typer.Argument()] = ""):
        """Try it."""
        received.extend([options, fetching, url])

    return CliRunner().invoke(app, ["try-it", *arguments]), received


def test_every_kind_of_field_is_a_flag():
    flags = "--pages 7 --all --no-wait --method very-fancy --case exact --band 0.1 0.9 --delay 0"
    more = "--glossary a.csv --allow-private a --allow-private b here"

    _, (options, fetching, url) = run(*flags.split(), *more.split())

    assert fetching == FetchOptions(delay=0, allow_private=["a", "b"])
    assert url == "here"
    assert options.model_dump(exclude_unset=True) == fetching.model_dump() | {
        "pages": 7,
        "everything": True,
        "wait": False,
        "method": Method.FANCY,
        "case": "exact",
        "band": [0.1, 0.9],
        "path": str(Path.cwd() / "a.csv"),
    }


def test_a_model_knows_which_flags_were_given():
    assert run()[1][0].model_fields_set == set()
    assert run("--pages", "5")[1][0].model_fields_set == {"pages"}


@pytest.mark.parametrize("flags", ["--pages 0", "--pages 10", "--case x", "--hidden 1", "--url u"])
def test_bad_flags_are_refused_by_name(flags):
    result, received = run(*flags.split())

    assert (result.exit_code, received) == (2, [])
    assert flags.split()[0] in result.output


def test_the_help_has_descriptions_and_defaults():
    said = " ".join(run("--help")[0].output.split())

    assert "Try it." in said
    assert "--pages N So many pages. [default: 5; 1<=x<=9]" in said
    assert "--answers FILE" in said
