"""Stories as the terminal shows them."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from nextpoll.plurals import counted
from nextpoll.stories.forest import Story
from nextpoll.stories.outline import Outline
from nextpoll.stories.summaries import Summary, excerpt
from nextpoll.times import iso
from warehouse.database import Connection
from warehouse.stories.groupings import Grouping, require_grouping
from warehouse.stories.reading import ShownPost, largest_stories, read_posts, summaries
from warehouse.stories.search import Result
from warehouse.stories.trees import StoredTrees
from warehouse.workspace import Workspace

_LARGEST = 5
_DEEPEST_INDENT = 20

Tree = list[tuple[int, ShownPost, ShownPost | None]]


def print_largest(workspace: Workspace, dataset: str) -> None:
    with workspace.database.read() as connection:
        grouping = require_grouping(connection, dataset)
        largest = [
            each for each in largest_stories(connection, grouping, _LARGEST) if each.size > 1
        ]
        for story, summary in zip(largest, summaries(connection, grouping, largest), strict=True):
            print(f"\n{_described(story, summary)}")


def print_results(
    workspace: Workspace, dataset: str, results: Sequence[Result], *, trees: bool, as_json: bool
) -> None:
    with workspace.database.read() as connection:
        grouping = require_grouping(connection, dataset)
        for result in results:
            tree = _tree(connection, grouping, result.story) if trees else []
            if as_json:
                print(json.dumps(_record(result, tree), ensure_ascii=False))
                continue
            print(_described(result.story, result.summary))
            example = excerpt(result.example.text) if result.example else ""
            print(f"  Score {result.score:.2f}, {result.matches:,} matching: {example}")
            for depth, post, _ in tree:
                why = f"{post.edge}: {post.reason}" if post.reason else "root"
                line = f"{iso(post.at)} {post.feed_id} {post.post_id} [{why}] {post.text}"
                print(f"  {'  ' * min(depth, _DEEPEST_INDENT)}{excerpt(line, 300)}")
            print()


def _described(story: Story, summary: Summary) -> str:
    return (
        f"Story {story.story_id}: {counted(story.size, 'post')}, "
        f"{iso(story.first_at)} to {iso(story.last_at)}, {'live' if story.live else 'archived'}\n"
        f"  {summary.headline}\n"
        f"  About: {excerpt(' '.join(summary.keywords + summary.hashtags[:4]))}"
    )


def _tree(connection: Connection, grouping: Grouping, story: Story) -> Tree:
    """List each post with its depth and its parent, or none if the story has just merged away."""
    members = StoredTrees(connection, grouping.key).members(story.story_id)
    posts = read_posts(connection, grouping, [node.position for node in members])
    walk = Outline(members).walk() if members else ()
    return [(depth, posts[each], posts.get(posts[each].parent or 0)) for each, depth in walk]


def _record(result: Result, tree: Tree) -> dict[str, Any]:
    story = result.story
    record = {
        "story_id": str(story.story_id),
        "score": round(result.score, 4),
        "posts": story.size,
        "matches": result.matches,
        "first_at": iso(story.first_at),
        "last_at": iso(story.last_at),
        "live": story.live,
        **asdict(result.summary),
    }
    if tree:
        record["tree"] = [
            {
                "post_id": post.post_id,
                "feed_id": post.feed_id,
                "parent_id": parent.post_id if parent else None,
                "depth": depth,
                "edge": post.edge,
                "reason": post.reason,
                "published_at": iso(post.at),
                "text": post.text,
            }
            for depth, post, parent in tree
        ]
    return record
