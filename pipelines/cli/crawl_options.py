"""Options of the commands that crawl: ``crawl``, ``index`` and ``focus``."""

from typing import Annotated

import typer

from nextpoll.crawling.scope import checked_scope

Scope = Annotated[
    str | None,
    typer.Option(
        metavar="host|domain|any|.TLD",
        callback=lambda rule: None if rule is None else checked_scope(rule),
        help="Where links may lead: the hosts you named, their domains, anywhere, or a suffix.  "
        "[default: host]",
    ),
]
MaxPages = Annotated[int | None, typer.Option(metavar="N", min=1, help="Stop after N pages.")]
MaxDepth = Annotated[
    int | None, typer.Option(metavar="N", min=0, help="Follow at most N links from a seed.")
]
