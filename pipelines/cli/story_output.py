"""Stories as the terminal shows them."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from nextpoll.plurals import counted
from nextpoll.post_text import excerpt, with_characters
from nextpoll.stories.forest import Story
from nextpoll.stories.passages import passage
from nextpoll.stories.queries import Query
from nextpoll.stories.summaries import Summary
from nextpoll.terminal import say
from nextpoll.times import duration, iso
from warehouse.database import Connection
from warehouse.search.matching import matcher
from warehouse.stories import reading
from warehouse.stories.addresses import find_story
from warehouse.stories.groupings import Grouping, require_grouping
from warehouse.stories.reading import ShownPost
from warehouse.stories.search import Result, matches_in
from warehouse.stories.trees import StoredTrees
from warehouse.workspace import Workspace

_LARGEST = 5
_DEEPEST_INDENT = 20
_TEXT_IN_JSON = 2000

# A post with its depth, its parent, and why it hangs there.
Tree = list[tuple[ShownPost, int, ShownPost | None, str | None]]


def print_largest(workspace: Workspace, dataset: str) -> None:
    with workspace.database.read() as connection:
        grouping = require_grouping(connection, dataset)
        largest = reading.largest_stories(connection, grouping, _LARGEST)
        for text in _described(connection, grouping, [each for each in largest if each.size > 1]):
            print(f"\n{text}")


def print_briefly(workspace: Workspace, dataset: str, addresses: Sequence[int]) -> None:
    with workspace.database.read() as connection:
        grouping = require_grouping(connection, dataset)
        found = [find_story(connection, grouping, address) for address in addresses]
        print("\n\n".join(_described(connection, grouping, found)))


def print_story(
    workspace: Workspace, dataset: str, address: int, *, tree: bool, as_json: bool
) -> None:
    with workspace.database.read() as connection:
        grouping = require_grouping(connection, dataset)
        story = find_story(connection, grouping, address)
        if story.address != address:
            say(f"Story {address} is now part of story {story.address}.")
        arrivals = reading.arrivals(connection, grouping, [story])[story.story_id]
        posts = _tree(connection, grouping, story) if tree else []
        if as_json:
            [summary] = reading.summaries(connection, grouping, [story])
            names = ("feed_id", "post_id", "delay_seconds", "posts")
            feeds = [{name: getattr(each, name) for name in names} for each in arrivals]
            print(json.dumps(_record(story, summary, posts) | {"feeds": feeds}, ensure_ascii=False))
            return
        print(*_described(connection, grouping, [story]))
    for number, each in enumerate(arrivals):
        when = f"+{duration(each.delay_seconds)}" if number else "first"
        who = excerpt(f"{each.feed_name}, from post {each.post_id}")
        print(f"  {when:>9}  {who}: {counted(each.posts, 'post')}")
    _print_tree(posts)


def print_results(
    workspace: Workspace,
    dataset: str,
    query: Query,
    results: Sequence[Result],
    *,
    trees: bool,
    matches: bool,
    as_json: bool,
) -> None:
    is_match = matcher(query)

    def matched(post: ShownPost | None) -> str:
        pieces = passage(with_characters(_one_line(post)), is_match) if post else []
        return excerpt("".join(piece.text for piece in pieces), 300)

    for result in results:
        story = result.story
        listed = matches_in(workspace, dataset, query, story, story.size)[1] if matches else []
        with workspace.database.read() as connection:
            grouping = require_grouping(connection, dataset)
            tree = _tree(connection, grouping, story) if trees else []
            read = reading.read_posts(connection, grouping, {story.origin, *listed})
        posts = [read[position] for position in listed if position in read]
        if as_json:
            record = _record(story, result.summary, tree)
            record |= {"score": round(result.score, 4), "matches": result.matches}
            if matches:
                record["matching"] = [_post_record(post) for post in posts]
            print(json.dumps(record, ensure_ascii=False))
            continue
        print(_description(story, result.summary, read.get(story.origin)))
        print(f"  Score {result.score:.2f}, {result.matches:,} matching: {matched(result.example)}")
        for post in posts:
            print(f"  {excerpt(_byline(post))}: {matched(post)}")
        _print_tree(tree)
        print()


def _described(connection: Connection, grouping: Grouping, stories: Sequence[Story]) -> list[str]:
    origins = reading.read_posts(connection, grouping, [story.origin for story in stories])
    return [
        _description(story, summary, origins.get(story.origin))
        for story, summary in zip(
            stories, reading.summaries(connection, grouping, stories), strict=True
        )
    ]


def _description(story: Story, summary: Summary, origin: ShownPost | None) -> str:
    return (
        f"Story {story.address}: {counted(story.size, 'post')}, "
        f"{iso(story.started_at)} to {iso(story.last_at)}, {'live' if story.live else 'archived'}\n"
        f"  {summary.headline}\n"
        f"  About: {excerpt(' '.join(summary.keywords + summary.hashtags[:4]))}"
        + (f"\n  Began: {excerpt(f'{origin.feed_name}: {_one_line(origin)}')}" if origin else "")
    )


def _one_line(post: ShownPost) -> str:
    return " — ".join(filter(None, (post.title, post.body)))


def _byline(post: ShownPost) -> str:
    withdrawn = " (withdrawn)" if post.withdrawn_at else ""
    return f"{iso(post.at)} {post.feed_name} {post.post_id}{withdrawn}"


def _tree(connection: Connection, grouping: Grouping, story: Story) -> Tree:
    """List a story's posts from its origin down, or none if it has just merged away."""
    found = StoredTrees(connection, grouping.key).stories([story.story_id])
    if not found:
        return []
    outline = reading.outline_of(connection, grouping, found[0])
    posts = reading.read_posts(connection, grouping, outline.nodes)
    walk = ((outline.nodes[position], depth) for position, depth in outline.walk())
    return [(posts[n.position], depth, posts.get(n.parent or 0), n.reason) for n, depth in walk]


def _print_tree(tree: Tree) -> None:
    for post, depth, _, reason in tree:
        why = f"{reading.edge_of(reason)}: {reason}" if reason else "root"
        line = f"{_byline(post)} [{why}] {_one_line(post)}"
        print(f"  {'  ' * min(depth, _DEEPEST_INDENT)}{excerpt(line, 300)}")


def _record(story: Story, summary: Summary, tree: Tree) -> dict[str, Any]:
    record = {
        "story_id": str(story.address),
        "posts": story.size,
        "first_at": iso(story.started_at),
        "last_at": iso(story.last_at),
        "live": story.live,
        **asdict(summary),
    }
    if tree:
        record["tree"] = [
            {
                **_post_record(post),
                "parent_id": parent.post_id if parent else None,
                "depth": depth,
                "edge": reading.edge_of(reason),
                "reason": reason,
            }
            for post, depth, parent, reason in tree
        ]
    return record


def _post_record(post: ShownPost) -> dict[str, Any]:
    return {
        "post_id": post.post_id,
        "feed_id": post.feed_id,
        "published_at": iso(post.at),
        "text": post.text[:_TEXT_IN_JSON],
    }
