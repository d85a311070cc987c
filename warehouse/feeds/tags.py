"""Gives feeds their tags, and finds feeds by them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

import sqlalchemy as sa

from nextpoll.errors import NextpollError
from warehouse.database import Connection, chunks, insert_rows
from warehouse.tables.feeds import feed_tags, full_text_tags
from warehouse.tables.posts import feeds

_TAGS_LISTED = 20


def tag_sizes(connection: Connection, dataset: str) -> dict[str, int]:
    """Count the feeds of each of the dataset's tags."""
    query = sa.select(feed_tags.c.tag, sa.func.count()).join(feeds).filter_by(dataset=dataset)
    return dict(sorted(connection.execute(query.group_by(feed_tags.c.tag))))


def tag_names(connection: Connection, dataset: str) -> list[str]:
    """List the dataset's tags. That needs one feed of each, so it is far quicker than counting."""
    known = sa.select(feed_tags.c.tag).distinct().subquery()
    # "+ 0" keeps the planner on the tag's feeds, instead of all the dataset's.
    ours = sa.exists().where(
        feed_tags.c.tag == known.c.tag, feed_tags.c.feed_key + 0 == feeds.c.key
    )
    return sorted(
        connection.scalars(sa.select(known).where(ours.where(feeds.c.dataset + "" == dataset)))
    )


def find_tag(connection: Connection, dataset: str, tag: str) -> str:
    """Return the tag as the dataset spells it, or say which tags it has."""
    known = _spellings(connection, dataset)
    if found := known.get(tag.casefold()):
        return found
    listed = ", ".join([*known.values()][:_TAGS_LISTED])
    remedy = f"Choose from {listed}" if known else "Tag some with 'nextpoll override FEED --tag T'"
    raise NextpollError(f"No feed of the dataset {dataset} has the tag {tag!r}. {remedy}.")


def tagged_feeds(connection: Connection, dataset: str, tags: Iterable[str]) -> dict[int, str]:
    """Return, by key, the ids of the feeds that have any of the tags. An unknown tag is refused."""
    wanted = [find_tag(connection, dataset, tag) for tag in tags]
    query = (
        sa.select(feeds.c.key, feeds.c.feed_id)
        .join(feed_tags)
        .where(feeds.c.dataset == dataset, feed_tags.c.tag.in_(wanted))
        .order_by(feeds.c.key)
    )
    return dict(connection.execute(query).all())


def tags_by_feed(connection: Connection, dataset: str) -> dict[int, list[str]]:
    """Return the sorted tags of each feed that has any, by its key."""
    query = sa.select(feed_tags).join(feeds).where(feeds.c.dataset == dataset)
    found = defaultdict(list)
    for feed_key, tag in sorted(connection.execute(query)):
        found[feed_key].append(tag)
    return dict(found)


def tags_of(connection: Connection, feed_key: int) -> list[str]:
    return sorted(connection.scalars(sa.select(feed_tags.c.tag).filter_by(feed_key=feed_key)))


def add_tags(connection: Connection, dataset: str, tags: Mapping[int, Iterable[str]]) -> None:
    """Tag feeds, by their keys. A tag that stands for article text switches that on."""
    known = _spellings(connection, dataset)
    rows = [
        (feed_key, known.setdefault(tag.casefold(), tag))
        for feed_key, wanted in tags.items()
        for tag in wanted
    ]
    query = sa.select(full_text_tags.c.tag).filter_by(dataset=dataset)
    for tag in connection.scalars(query).all():
        had = set(connection.scalars(sa.select(feed_tags.c.feed_key).filter_by(tag=tag)))
        for chunk in chunks(k for k, t in rows if t.casefold() == tag.casefold() and k not in had):
            connection.execute(feeds.update().where(feeds.c.key.in_(chunk)).values(full_text=True))
    insert_rows(connection, feed_tags, ("feed_key", "tag"), rows)


def remove_tags(
    connection: Connection, dataset: str, feed_keys: Collection[int], tags: Iterable[str]
) -> None:
    unwanted = feed_tags.c.tag.in_([find_tag(connection, dataset, tag) for tag in tags])
    for chunk in chunks(feed_keys):
        connection.execute(feed_tags.delete().where(unwanted, feed_tags.c.feed_key.in_(chunk)))


def set_tag_full_text(connection: Connection, dataset: str, tag: str, wanted: bool) -> None:
    """Say whether feeds that get the tag from now on have their articles fetched."""
    row = {"dataset": dataset, "tag": find_tag(connection, dataset, tag)}
    connection.execute(full_text_tags.delete().filter_by(**row))
    if wanted:
        connection.execute(full_text_tags.insert().values(row))


def _spellings(connection: Connection, dataset: str) -> dict[str, str]:
    return {tag.casefold(): tag for tag in tag_names(connection, dataset)}
