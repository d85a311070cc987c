"""Options that several commands share."""

from typing import Annotated

import typer

from nextpoll.names import checked_name

Name = Annotated[
    str,
    typer.Option(
        "--name", metavar="NAME", callback=checked_name, help="The dataset, crawl, site or topic."
    ),
]
Seed = Annotated[
    int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")
]
