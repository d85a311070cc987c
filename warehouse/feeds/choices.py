"""What the user has chosen for a feed, at ``add`` or with ``override``."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa

from warehouse.database import Connection, storable, update_rows
from warehouse.feeds.tags import add_tags
from warehouse.tables.posts import feeds


@dataclass(frozen=True, slots=True)
class Choices:
    """None leaves a thing as it is, and an empty text undoes the earlier choice."""

    tags: Sequence[str] = ()
    title: str | None = None
    full_text: bool | None = None
    reading: str | None = None
    selector: str | None = None
    secrets: str | None = None

    def after(self, first: "Choices | None") -> "Choices":
        """Return what holds for a feed that was named twice: the first choices, with all tags."""
        return replace(first, tags=[*first.tags, *self.tags]) if first else self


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
        for name in ("reading", "selector", "secrets"):
            if (text := getattr(chosen, name)) is not None:
                columns[name].append((key, text or None))
    for name, rows in columns.items():
        update_rows(connection, feeds, ("key", name), rows)


def secrets_by_feed(connection: Connection, dataset: str) -> dict[int, str]:
    query = sa.select(feeds.c.key, feeds.c.secrets).filter_by(dataset=dataset)
    return dict(connection.execute(query.where(feeds.c.secrets.is_not(None))).all())
