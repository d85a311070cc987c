"""The trees, as far as one batch touches them. A story is a tree: a post is in its parent's."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, Protocol


class LinkReason(StrEnum):
    """Why a post hangs under its parent."""

    REPOST = "repost"
    REPLY = "reply"
    REPEAT = "repeat"  # The same post again, from another feed.
    SAME_ORIGINAL = "same original"
    SAME_TEXT = "same text"
    SAME_LINK = "same link"
    SIMILAR = "similar"
    MERGED = "merged"
    CORRECTED = "corrected"


OBSERVED = frozenset({LinkReason.REPOST, LinkReason.REPLY, LinkReason.REPEAT})


@dataclass(slots=True)
class Node:
    position: int
    at: int
    story: int
    parent: int | None = None
    reason: str | None = None


@dataclass(slots=True)
class Story:
    """A story is one tree of posts, whose id is its founder's position. It is live in the pool.

    Users know it by its ``address``, which is 0 until it is stored. They see it from its
    ``origin`` on, and under the words of the post ``headline``.
    """

    story_id: int
    root: int
    size: int
    first_at: int
    last_at: int
    live: bool
    origin: int
    started_at: int
    headline: int
    address: int = 0


class Namesake(NamedTuple):
    """An earlier post with a given id. Ids need not be unique across feeds."""

    position: int
    feed_key: int
    digest: int


class Earlier(Protocol):
    """Reads what earlier batches left behind."""

    def nodes(self, positions: Collection[int]) -> Iterable[Node]: ...

    def members(self, story_id: int) -> Iterable[Node]: ...

    def stories(self, story_ids: Collection[int]) -> Iterable[Story]: ...

    def namesakes(self, post_ids: Collection[str]) -> Iterable[tuple[str, Namesake]]:
        """Find the posts with these ids, in the order of the stream."""

    def orphans(self, post_ids: Collection[str]) -> Iterable[tuple[str, int, LinkReason]]:
        """Find the posts that wait for one of these as their parent, in the stream's order."""


class Forest:
    def __init__(self, earlier: Earlier) -> None:
        self.nodes: dict[int, Node] = {}
        self.stories: dict[int, Story] = {}
        self.merged: dict[int, int] = {}  # From a story that is gone to the one that took it in.
        self.relinked: set[int] = set()  # Posts whose parent changed.
        self.moved: set[int] = set()  # Posts that left their story for another.
        self.shrunk: set[int] = set()  # The stories that they left, whose times may be too wide.
        self._earlier = earlier
        self._children: defaultdict[int | None, set[int]] = defaultdict(set)
        self._partly_loaded: dict[int, list[int]] = {}

    def load(self, positions: Iterable[int]) -> None:
        self._take(self._earlier.nodes(set(positions) - self.nodes.keys()))

    def node(self, position: int) -> Node:
        if position not in self.nodes:
            self.load([position])
        return self.nodes[position]

    def current_id(self, story_id: int) -> int:
        while story_id in self.merged:
            story_id = self.merged[story_id]
        return story_id

    def story_of(self, position: int) -> Story:
        return self.stories[self.current_id(self.node(position).story)]

    def start(self, position: int, at: int, live: bool) -> None:
        self.nodes[position] = Node(position, at, position)
        self.stories[position] = Story(position, position, 1, at, at, live, position, at, position)

    def attach(self, position: int, at: int, parent: int, reason: LinkReason) -> None:
        story = self.story_of(parent)
        self.nodes[position] = Node(position, at, story.story_id, parent, reason)
        self._children[parent].add(position)
        _extend(story, 1, at, at)

    def merge(self, position: int, parent: int) -> None:
        """Hang a root's tree under another tree's post. The larger story keeps its id."""
        top = self._top_of_thread(position)
        if top.parent is None and self.story_of(position) is not self.story_of(parent):
            self._graft(top, parent, LinkReason.MERGED)

    def adopt(self, position: int, parent: int, reason: LinkReason) -> None:
        """Move a post, with all below it, under its true parent, which arrived after it."""
        node = self.node(position)
        if self._is_below(parent, position):
            # The parent's thread was hung under its own reply, so they change places.
            top = self._top_of_thread(parent, stop=position)
            if top is node:
                return  # The posts answer each other in a circle, which no tree can show.
            self._link(top, node.parent, node.reason)
            if node.parent is None:
                self.story_of(position).root = top.position
        elif node.parent is None:
            self._graft(node, parent, reason)
            return
        elif self.story_of(position) is not self.story_of(parent):
            self._move(node, self.story_of(parent))
        self._link(node, parent, reason)

    def _graft(self, root: Node, parent: int, reason: LinkReason) -> None:
        upper, lower = self.story_of(parent), self.story_of(root.position)
        kept, gone = (upper, lower) if upper.size >= lower.size else (lower, upper)
        kept.root, kept.live = upper.root, kept.live or gone.live
        _extend(kept, gone.size, gone.first_at, gone.last_at)
        self.merged[gone.story_id] = kept.story_id
        del self.stories[gone.story_id]
        if parts := self._partly_loaded.pop(gone.story_id, None):
            self._partly_loaded.setdefault(kept.story_id, []).extend(parts)
        self._link(root, parent, reason)

    def _move(self, top: Node, target: Story) -> None:
        source = self.story_of(top.position)
        for story_id in self._partly_loaded.pop(source.story_id, ()):
            self._take(self._earlier.members(story_id))
        self.shrunk.add(source.story_id)
        source.origin = source.headline = source.root
        source.started_at = self.nodes[source.root].at
        below = [top.position]
        while below:
            node = self.nodes[below.pop()]
            below += self._children[node.position]
            node.story = target.story_id
            self.moved.add(node.position)
            source.size -= 1
            _extend(target, 1, node.at, node.at)

    def _link(self, node: Node, parent: int | None, reason: str | None) -> None:
        self._children[node.parent].discard(node.position)
        self._children[parent].add(node.position)
        node.parent, node.reason = parent, reason
        self.relinked.add(node.position)

    def _top_of_thread(self, position: int, stop: int | None = None) -> Node:
        """Return the highest post that observed edges alone lead up to."""
        node = self.node(position)
        while node.parent is not None and node.reason in OBSERVED and node.position != stop:
            node = self.node(node.parent)
        return node

    def _is_below(self, position: int, ancestor: int) -> bool:
        above = position if self.story_of(position) is self.story_of(ancestor) else None
        while above is not None and above != ancestor:
            above = self.node(above).parent
        return above is not None

    def _take(self, nodes: Iterable[Node]) -> None:
        new = [node for node in nodes if node.position not in self.nodes]
        for node in new:
            self.nodes[node.position] = node
            self._children[node.parent].add(node.position)
        wanted = {node.story for node in new} - self.stories.keys() - self.merged.keys()
        for story in self._earlier.stories(wanted):
            self.stories[story.story_id] = story
            self._partly_loaded[story.story_id] = [story.story_id]


def _extend(story: Story, posts: int, first_at: int, last_at: int) -> None:
    story.size += posts
    if first_at < story.first_at:
        story.first_at = first_at
    if last_at > story.last_at:
        story.last_at = last_at
