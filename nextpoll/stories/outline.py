"""The shape of one story's tree, to be shown a piece at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from nextpoll.stories.forest import OBSERVED, LinkReason, Node
from nextpoll.times import DAY, HOUR, MINUTE, WEEK

_MOST_BARS = 120
_BAR_SECONDS = (MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, WEEK)


class Timeline(NamedTuple):
    start: int
    bar_seconds: int
    counts: list[int]


class Outline:
    """Navigates one story's tree, without recursion, as a tree may be one long chain.

    With an ``origin``, that is the root. The stored root hangs under it, and so does each post
    that was only inferred to follow from a stray, which is a post from before the origin.
    """

    def __init__(self, nodes: Iterable[Node], origin: int | None = None) -> None:
        self.nodes = {node.position: node for node in nodes}
        if origin is not None:
            self._turn_to(self.nodes[origin])
        self._children: defaultdict[int | None, list[int]] = defaultdict(list)
        for node in self.nodes.values():
            self._children[node.parent].append(node.position)
        (self.root,) = self._children[None]
        downwards = [self.root]
        for position in downwards:
            downwards += self._children.get(position, ())
        self.below: Counter[int | None] = Counter()
        for position in reversed(downwards):
            self.below[self.nodes[position].parent] += self.below[position] + 1

    @property
    def observed_edges(self) -> int:
        return sum(node.reason in OBSERVED for node in self.nodes.values())

    def children(self, position: int) -> list[int]:
        """List a post's children, the largest branches first and equal ones by time."""
        return sorted(
            self._children.get(position, ()),
            key=lambda child: (-self.below[child], self.nodes[child].at, child),
        )

    def depth(self, position: int) -> int:
        depth, node = 0, self.nodes[position]
        while node.parent is not None:
            depth, node = depth + 1, self.nodes[node.parent]
        return depth

    def walk(self, top: int | None = None) -> Iterator[tuple[int, int]]:
        """Yield each post from the top down with its depth, parents before their children."""
        waiting = [(top or self.root, 0)]
        while waiting:
            position, depth = waiting.pop()
            yield position, depth
            waiting += [(child, depth + 1) for child in reversed(self.children(position))]

    def timeline(self) -> Timeline:
        first = self.nodes[self.root].at
        times = [node.at for node in self.nodes.values() if node.at >= first]
        last = max(times)
        needed = (last - first) / _MOST_BARS
        step = next(
            (step for step in _BAR_SECONDS if step > needed), (int(needed / WEEK) + 1) * WEEK
        )
        counts = Counter(at // step for at in times)
        bars = [counts[number] for number in range(first // step, last // step + 1)]
        return Timeline(first // step * step, step, bars)

    def _turn_to(self, origin: Node) -> None:
        """Do in memory what ``warehouse.exports.stories`` does in SQL."""
        for position, node in self.nodes.items():
            if node is origin:
                self.nodes[position] = replace(node, parent=None, reason=None)
            elif node.parent is None or (
                node.reason not in OBSERVED and self.nodes[node.parent].at < origin.at <= node.at
            ):
                self.nodes[position] = replace(
                    node, parent=origin.position, reason=LinkReason.MERGED
                )
