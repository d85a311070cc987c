"""Posts and their counts as the terminal shows them."""

import json

from nextpoll.post_text import excerpt
from nextpoll.stories.queries import Query
from nextpoll.terminal import say
from nextpoll.times import DAY, HOUR, iso
from warehouse.datasets import require_dataset
from warehouse.monitor.posts import records, with_stories
from warehouse.search.found import Found, feed_counts, tag_counts
from warehouse.search.index import Patience, open_index
from warehouse.workspace import Workspace


def find_posts(workspace: Workspace, dataset: str, query: Query) -> Found:
    with workspace.database.read() as connection:
        require_dataset(connection, dataset)
    opened = open_index(workspace, dataset, Patience.WHOLE, say)
    with workspace.database.read() as connection:
        return Found.by(opened, connection, dataset, query)


def print_posts(
    workspace: Workspace, dataset: str, found: Found, limit: int | None, as_json: bool
) -> None:
    for hits in found.in_batches(limit):
        with workspace.database.read() as connection:
            if as_json:
                lines = list(map(json.dumps, records(connection, dataset, hits)))
            else:
                lines = [
                    f"{iso(post.at)}  {excerpt(post.feed_title, 40)}: {post.headline}"
                    + f"  {excerpt(post.url or '', 2000)}".rstrip()
                    for _, post, _ in with_stories(connection, dataset, hits)
                ]
        print(*lines, sep="\n", end="\n" * bool(lines))
    if not (count := found.count()):
        say("No post matches.")
    elif limit and count > limit:
        say(f"These are the newest {limit:,} of {count:,}. For all, add --limit 0.")


def print_counts(workspace: Workspace, dataset: str, found: Found, by: str, as_json: bool) -> None:
    with workspace.database.read() as connection:
        if by == "feed":
            counts = feed_counts(connection, found)
        elif by == "tag":
            counts = tag_counts(connection, dataset, found)
        else:
            periods = found.counts_over_time(HOUR if by == "hour" else DAY)
            counts = {
                iso(at)[: 10 if by == "day" else None]: n for at, n in sorted(periods.items())
            }
    if not counts:
        say("No post matches." if by != "tag" else "No post of a feed with a tag matches.")
    for name, count in counts.items():
        print(
            json.dumps({by: name, "count": count})
            if as_json
            else f"{count:>9,}  {excerpt(name, 2000)}"
        )
