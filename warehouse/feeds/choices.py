"""What the user has chosen for a feed, at ``add`` or with ``override``."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from warehouse.database import Connection, storable, update_rows
from warehouse.feeds.tags import add_tags
from warehouse.tables.posts import feeds


@dataclass(frozen=True, slots=True)
class Choices:
    """None leaves a thing as it is, and an empty text undoes the earlier choice."""

    tags: Sequence[str] = ()
    title: str | None = None
    full_text: bool | None = None
    selector: str | None = None
    secrets: str | None = None


def apply_choices(connection: Connection, dataset: str, by_feed: Mapping[int, Choices]) -> None:
    if tags := {key: chosen.tags for key, chosen in by_feed.items() if chosen.tags}:
        add_tags(connection, dataset, tags)
    columns: defaultdict[str, list[tuple[int, object]]] = defaultdict(list)
    for key, chosen in by_feed.items():
        if chosen.title:
            columns["title"].append((key, storable(chosen.title)))
        if chosen.title is not None:
            columns["has_own_title"].append((key, bool(chosen.title)))
        if chosen.full_text is not None:
            columns["full_text"].append((key, chosen.full_text))
        for name, text in (("selector", chosen.selector), ("secrets", chosen.secrets)):
            if text is not None:
                columns[name].append((key, text or None))
    for name, rows in columns.items():
        update_rows(connection, feeds, ("key", name), rows)
