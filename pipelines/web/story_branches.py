"""The piece of a story's tree that one answer holds: a small branch whole, a large one by level."""

from dataclasses import dataclass, field

from nextpoll.stories.outline import Outline
from nextpoll.stories.summaries import tokens_of
from warehouse.database import Connection
from warehouse.stories.groupings import Grouping
from warehouse.stories.reading import ShownPost, edge_of, read_posts

_BRANCHES_PER_PAGE = 25
_POSTS_OF_A_SMALL_BRANCH = 50


@dataclass
class Branch:
    """A post in its tree.

    ``shared`` are the words and links that its parent has too. ``below`` counts all posts under
    it, and ``children`` are those of its own that are sent: all before ``next_skip``.
    """

    post: ShownPost
    parent: ShownPost | None
    reason: str | None
    depth: int
    shared: list[str]
    below: int
    children: list["Branch"] = field(default_factory=list)
    next_skip: int = 0
    remaining: int = 0

    @property
    def edge(self) -> str | None:
        return edge_of(self.reason)


def branch_from(
    connection: Connection, grouping: Grouping, outline: Outline, top: int, skip: int
) -> Branch:
    children = outline.children(top)
    if is_whole := outline.below[top] <= _POSTS_OF_A_SMALL_BRANCH and not skip:
        shown = list(outline.walk(top))
    else:
        shown = [(top, 0), *((each, 1) for each in children[skip : skip + _BRANCHES_PER_PAGE])]
    posts = read_posts(connection, grouping, {outline.nodes[top].parent or 0, *dict(shown)})
    tokens = dict(zip(posts, tokens_of([post.text for post in posts.values()]), strict=True))
    branches: dict[int | None, Branch] = {}
    above = outline.depth(top)
    for position, depth in shown:
        node = outline.nodes[position]
        shared = [each for each in tokens[position] if each in tokens.get(node.parent or 0, ())]
        parent, below = posts.get(node.parent or 0), outline.below[position]
        branches[position] = Branch(
            posts[position], parent, node.reason, above + depth, shared, below
        )
        if depth:
            branches[node.parent].children.append(branches[position])
    if not is_whole:
        branches[top].next_skip = skip + len(branches[top].children)
        branches[top].remaining = max(0, len(children) - branches[top].next_skip)
    return branches[top]
