"""Places a batch of posts in the trees: by what the posts state, and else by the grouper."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from xxhash import xxh3_64_intdigest

from nextpoll.posts import ARTICLE_BREAK
from nextpoll.stories.forest import Earlier, Forest, LinkReason, Namesake
from nextpoll.stories.grouper import Grouper
from nextpoll.stories.steps import Event
from nextpoll.stories.terms import post_terms

if TYPE_CHECKING:
    from nextpoll.stories.embedding import Vectors

_INFERRED = {Event[reason.name].value: reason for reason in LinkReason if reason.name in dir(Event)}
_STARTED, _MERGED, _ARCHIVED = Event.STARTED.value, Event.MERGED.value, Event.ARCHIVED.value


class StreamPost(NamedTuple):
    """A post as the grouper takes it. ``repost_of`` and ``reply_to`` hold a ``post_id``."""

    post_id: str
    at: int
    text: str
    url: str | None = None
    repost_of: str | None = None
    reply_to: str | None = None
    feed_key: int = 0


_BLANK = StreamPost("", 0, "")


@dataclass(frozen=True)
class Placed:
    """What placing a batch has decided.

    ``digests`` has one number per post to know a repeat by, or 0 for a post without content.
    ``awaited`` are the ids of parents that have not come, by the position of the post that waits.
    ``spared`` has the pool's ``last_times`` if any story was archived, and is empty otherwise.
    """

    first_position: int
    forest: Forest
    digests: list[int]
    awaited: dict[int, str]
    no_longer_waiting: list[int]
    spared: dict[int, int]


def place(
    grouper: Grouper,
    posts: Sequence[StreamPost],
    earlier: Earlier,
    embed: Callable[[Sequence[str]], "Vectors"] | None = None,
) -> Placed:
    """Place the posts. ``embed`` gets a text for each, which is empty where none is needed."""
    first = grouper.position + 1
    digests = [_digest(post) for post in posts]
    stated = _Statements(posts, digests, first, earlier, grouper.follows_references)
    # A post that states its parent needs no grouping, but keeps its position in the stream.
    free = [_BLANK if each in stated.binding else post for each, post in enumerate(posts, first)]
    terms = post_terms(
        [post.text for post in free],
        [post.url for post in free],
        [post.repost_of or post.reply_to for post in free],
        [None if grouper.follows_references or not post.text else post.post_id for post in free],
    )
    vectors = embed([post.text for post in free]) if embed else None
    events = grouper.add([post.at for post in posts], terms, vectors).tolist()

    forest = Forest(earlier)
    named = {position for event in events for position in event[1:]}
    named.update(parent for parent, _ in stated.parents.values())
    named.update(position for found in stated.adoptions.values() for position, _ in found)
    forest.load(position for position in named if 0 < position < first)
    for event, position, other in events:
        if event == _MERGED:
            forest.merge(position, other)
        elif event == _ARCHIVED:
            forest.story_of(position).live = False
        else:
            at, edge = posts[position - first].at, stated.parents.get(position)
            if edge and (position in stated.binding or edge[0] == other):
                forest.attach(position, at, *edge)
            elif other:
                forest.attach(position, at, other, _INFERRED[event])
            else:
                forest.start(position, at, live=event == _STARTED)
            for orphan, reason in stated.adoptions.get(position, ()):
                forest.adopt(orphan, position, reason)
    adopted = [orphan for found in stated.adoptions.values() for orphan, _ in found]
    spared = grouper.last_times() if any(each[0] == _ARCHIVED for each in events) else {}
    return Placed(first, forest, digests, stated.awaited(), adopted, spared)


class _Statements:
    """The edges that posts state themselves, each as it was known when its post arrived."""

    def __init__(
        self,
        posts: Sequence[StreamPost],
        digests: Sequence[int],
        first: int,
        earlier: Earlier,
        follow: bool,
    ) -> None:
        self.parents: dict[int, tuple[int, LinkReason]] = {}
        self.binding: set[int] = set()
        self.adoptions: dict[int, list[tuple[int, LinkReason]]] = {}
        self._waiting: dict[str, list[tuple[int, LinkReason]]] = {}
        self._known: dict[str, list[Namesake]] = {}
        own = Counter(post.post_id for post in posts)
        referred = {other for post in posts for other in (post.repost_of, post.reply_to) if other}
        for post_id, namesake in earlier.namesakes(own.keys() | referred):
            self._known.setdefault(post_id, []).append(namesake)
        for post_id, position, reason in earlier.orphans(own):
            self._waiting.setdefault(post_id, []).append((position, reason))
        named = referred.union(self._known, self._waiting, (each for each in own if own[each] > 1))
        for index, post in enumerate(posts):
            if post.repost_of or post.reply_to or post.post_id in named:
                self._read(first + index, post, digests[index], follow)

    def awaited(self) -> dict[int, str]:
        return {position: name for name, found in self._waiting.items() for position, _ in found}

    def _read(self, position: int, post: StreamPost, digest: int, follow: bool) -> None:
        namesakes = self._known.setdefault(post.post_id, [])
        for namesake in namesakes if digest else ():
            if namesake.digest == digest:
                self.parents[position] = namesake.position, LinkReason.REPEAT
                self.binding.add(position)
                return
        if post.repost_of or post.reply_to:
            self._refer(position, post, follow)
        namesakes.append(Namesake(position, post.feed_key, digest))
        if post.post_id in self._waiting:
            self.adoptions[position] = self._waiting.pop(post.post_id)

    def _refer(self, position: int, post: StreamPost, follow: bool) -> None:
        stated = ((post.repost_of, LinkReason.REPOST), (post.reply_to, LinkReason.REPLY))
        for other, reason in stated:
            if other and (found := self._known.get(other)):
                same_feed = (each for each in found if each.feed_key == post.feed_key)
                self.parents[position] = next(same_feed, found[0]).position, reason
                if follow:
                    self.binding.add(position)
                return
        other, reason = stated[0 if post.repost_of else 1]
        if follow and other and other != post.post_id:
            self._waiting.setdefault(other, []).append((position, reason))


def _digest(post: StreamPost) -> int:
    content = post.text.partition(ARTICLE_BREAK)[0] or post.url
    return xxh3_64_intdigest(content.encode(errors="replace")) >> 1 if content else 0
