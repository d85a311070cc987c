"""Replays one policy over a file. It needs no workspace and stores nothing."""

import json
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nextpoll.terminal import say, warn
from pipelines.cli.derived import command
from pipelines.cli.importing import READING

if TYPE_CHECKING:
    from nextpoll.study.options import ReplayOptions
    from warehouse.imports.options import ImportOptions

app = typer.Typer()


@command(app, options="nextpoll.study.options:ReplayOptions", reading=READING)
def replay(
    options: "ReplayOptions",
    reading: "ImportOptions",
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Post histories.")],
    policy: Annotated[str, typer.Option(metavar="P", help="See 'nextpoll policies'.")],
    train: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Fit and price on this file alone.")
    ] = None,
    polls: Annotated[
        Path | None, typer.Option(metavar="OUT.csv", help="Write every poll's time there.")
    ] = None,
    requests: Annotated[
        Path | None,
        typer.Option(metavar="OUT.csv", help="Write there each feed of each probe and fetch."),
    ] = None,
    weights: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of feed_id and weight.")
    ] = None,
    longest_hours: Annotated[
        float | None, typer.Option(min=0.16, max=168, help="The longest interval allowed.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the metrics as JSON.")] = False,
) -> None:
    """Replay one policy over all eligible feeds of a file, and print its metrics."""
    import nextpoll
    from nextpoll.errors import NextpollError
    from nextpoll.scheduling.pricing import budget_per_feed
    from nextpoll.scheduling.registry import policy_named
    from nextpoll.study.spending import missed_budget
    from warehouse.exporter import WRITERS, format_of, output_file
    from warehouse.study.replay_files import read_post_times, read_weights

    chosen = policy_named(policy)
    if not chosen.priced and (options.budget or options.total_budget or weights):
        warn(f"{chosen.name} has no price per poll, so it ignores budgets and weights.")
    taken = {path.resolve(): "the input" for path in (file, train, weights) if path}
    wanted_files = {flag: path for flag, path in (("polls", polls), ("requests", requests)) if path}
    for flag, path in wanted_files.items():
        if what := taken.get(path.resolve()):
            raise NextpollError(f"--{flag} would overwrite {what} {path}. Choose another file.")
        taken[path.resolve()] = "the output"
    by_feed = read_weights(weights) if weights else {}
    writers = {flag: WRITERS[format_of(path)] for flag, path in wanted_files.items()}
    # Opened first, so that a path that cannot be written fails before the work and not after.
    with ExitStack() as stack:
        outputs = {flag: stack.enter_context(output_file(to)) for flag, to in wanted_files.items()}
        result = nextpoll.replay(
            read_post_times(file, reading, warn),
            chosen.name,
            **options.model_dump(exclude={"lag"}),
            lag=timedelta(seconds=options.lag_seconds()),
            train=read_post_times(train, reading, warn) if train else None,
            weights=by_feed,
            longest=timedelta(hours=longest_hours) if longest_hours else None,
            progress=say,
        )
        frames = {"polls": result.polls_by_feed, "requests": result.requests_in_pieces}
        for flag, output in outputs.items():
            writers[flag](frames[flag](), output)
    if unknown := sorted(by_feed.keys() - set(result.feeds["feed_id"])):
        warn(f"Weights for feeds that were not replayed: {len(unknown):,}, e.g. {unknown[0]!r}.")
    wanted = budget_per_feed(options.budget, options.total_budget, len(result.feeds))
    if chosen.priced and (missed := missed_budget(result.metrics["polls_per_feed_day"], wanted)):
        cause = f"The price comes from {train}" if train else "No price comes closer"
        warn(f"{missed} {cause}.")
    metrics = {"policy": chosen.name, **{k: round(v, 4) for k, v in result.metrics.items()}}
    lines = "\n".join(f"{name:<31} {value}" for name, value in metrics.items())
    print(json.dumps(metrics) if as_json else lines)


@app.command()
def policies() -> None:
    """List the polling policies."""
    import nextpoll

    for name, description in nextpoll.policies().items():
        print(f"{name:<21} {description}")
