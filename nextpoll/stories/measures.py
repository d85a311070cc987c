"""How good a grouping is."""

from collections import Counter
from collections.abc import Hashable, Sequence


def best_match_f1(
    stories: Sequence[Hashable], events: Sequence[Hashable | None], *, strict: bool = False
) -> float:
    """Return the mean over events of the F1 of the story that fits each best."""
    best = f1_by_event(stories, events, strict=strict)
    return sum(best.values()) / len(best)


def f1_by_event(
    stories: Sequence[Hashable], events: Sequence[Hashable | None], *, strict: bool = False
) -> dict[Hashable, float]:
    """Return the F1 of the story that fits each event best.

    Posts without an event do not count, unless ``strict``: then they lower their story's precision.
    """
    pairs = Counter(zip(stories, events, strict=True))
    story_sizes: Counter[Hashable] = Counter()
    for (story, event), count in pairs.items():
        story_sizes[story] += count * (strict or event is not None)
    event_sizes = Counter(events)
    best: dict[Hashable, float] = {}
    for (story, event), count in pairs.items():
        if event is not None:
            f1 = 2 * count / (story_sizes[story] + event_sizes[event])
            best[event] = max(best.get(event, 0), f1)
    return best


def edge_accuracy(parents: Sequence[int | None], full_parents: Sequence[int | None]) -> float:
    """Return the share of one grouping's edges that another, usually Full mode's, also has."""
    pairs = zip(parents, full_parents, strict=True)
    shared = [ours == theirs for ours, theirs in pairs if ours is not None]
    return sum(shared) / len(shared) if shared else 1.0
