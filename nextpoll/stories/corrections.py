"""Makes trees obey a user's corrections, whatever the grouper has made of the posts.

A correction pins the posts that a story has to its address. They stay together from then on, and
apart from posts that are pinned to another.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from nextpoll.errors import NextpollError
from nextpoll.post_text import one_line
from nextpoll.stories.forest import OBSERVED, LinkReason, Node

MAX_TITLE_CHARACTERS = 200


class Pins(NamedTuple):
    """What was corrected, and when.

    ``addresses`` and ``keys`` are by position. Keys rise as posts arrive, and ``cursors`` has, by
    address, the last key that had been grouped when that story was corrected.
    """

    addresses: Mapping[int, int]
    keys: Mapping[int, int]
    cursors: Mapping[int, int]


class Tree(NamedTuple):
    """A corrected story with its ``address``, or without one, what is left of another story.

    Its root comes first. Each node still names the story that it came from.
    """

    address: int | None
    nodes: list[Node]


def checked_title(title: str) -> str | None:
    """Put a name on one line. An empty one gives the story its own headline back."""
    line = one_line(title)
    if len(line) > MAX_TITLE_CHARACTERS:
        raise NextpollError(f"The name is over {MAX_TITLE_CHARACTERS} characters. Shorten it.")
    return line or None


def corrected_trees(stories: Sequence[Sequence[Node]], pins: Pins) -> list[Tree]:
    """Cut and join whole stories, so that each address has one tree with all its posts."""
    pinned: defaultdict[int, list[Node]] = defaultdict(list)
    trees = []
    for members in stories:
        for address, nodes in _parts(members, pins).items():
            if address is None:
                trees.append(Tree(None, _joined(nodes)))
            else:
                pinned[address] += nodes
    return trees + [Tree(address, _joined(nodes)) for address, nodes in sorted(pinned.items())]


def _parts(members: Sequence[Node], pins: Pins) -> dict[int | None, list[Node]]:
    """Share a story's posts out. One that is not pinned stays with its parent if it is newer."""
    children = defaultdict(list)
    for node in members:
        children[node.parent].append(node)
    holder = _holder(members, pins)
    parts: defaultdict[int | None, list[Node]] = defaultdict(list)
    # With each post go its parent's address, and the nearest post above it of every address.
    waiting: list[tuple[Node, int | None, dict[int | None, int]]]
    waiting = [(root, holder, {}) for root in children[None]]
    while waiting:
        node, above, nearest = waiting.pop()
        is_newer = above is not None and pins.keys[node.position] > pins.cursors[above]
        address = above if is_newer or node.reason in OBSERVED else holder
        if node.reason != LinkReason.REPEAT:
            address = pins.addresses.get(node.position, address)
        parent = nearest.get(address)
        reason = node.reason if parent == node.parent else LinkReason.CORRECTED
        parts[address].append(replace(node, parent=parent, reason=reason))
        below = {**nearest, address: node.position}
        waiting += [(child, address, below) for child in children[node.position]]
    return parts


def _holder(members: Sequence[Node], pins: Pins) -> int | None:
    """Say which corrected story this is. A few of its posts amid an older story do not take it."""
    counts = Counter(pins.addresses[n.position] for n in members if n.position in pins.addresses)
    if not counts:
        return None
    address = min(counts, key=lambda each: (-counts[each], each))
    left_out = sum(
        node.position not in pins.addresses and pins.keys[node.position] <= pins.cursors[address]
        for node in members
    )
    return address if counts[address] > left_out else None


def _joined(nodes: list[Node]) -> list[Node]:
    """Hang the later tops under the first."""
    root, *others = sorted((n for n in nodes if n.parent is None), key=lambda n: (n.at, n.position))
    root.reason = None
    for node in others:
        node.parent, node.reason = root.position, LinkReason.CORRECTED
    return [root, *(node for node in nodes if node is not root)]
