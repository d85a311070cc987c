"""Which keyword found which profile at which rank."""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from nextpoll.collection.accounts import Profile
from warehouse.database import Connection, insert_rows, storable
from warehouse.feeds.profiles import store_profile
from warehouse.tables.collection import search_hits
from warehouse.tables.posts import profiles


class KeywordHit(NamedTuple):
    keyword: str
    profile_key: int
    profile_id: str
    source: str
    title: str | None


def store_hits(
    connection: Connection,
    dataset: str,
    platform: str,
    base_url: str,
    keyword: str,
    found: Sequence[Profile],
    first_rank: int,
    now: int,
) -> None:
    """Store what a keyword found. A profile that it found before keeps the rank it had then."""
    # In one order, so that workers on PostgreSQL do not lock each other out.
    ranked = sorted(enumerate(found, first_rank), key=lambda hit: hit[1].profile_id)
    search = (dataset, platform, base_url, storable(keyword), now)
    rows = [
        (*search, store_profile(connection, platform, profile, now), rank, storable(profile.source))
        for rank, profile in ranked
    ]
    columns = ("dataset", "platform", "base_url", "keyword", "found_at")
    insert_rows(connection, search_hits, (*columns, "profile_key", "rank", "source"), rows)


def platform_hits(
    connection: Connection, dataset: str, platform: str, base_url: str
) -> list[KeywordHit]:
    hit = search_hits.c
    title = sa.func.coalesce(profiles.c.display_name, profiles.c.handle).label("title")
    query = (
        sa.select(hit.keyword, hit.profile_key, profiles.c.profile_id, hit.source, title)
        .join_from(search_hits, profiles)
        .where(hit.dataset == dataset, hit.platform == platform, hit.base_url == base_url)
    )
    return [KeywordHit(**row._mapping) for row in connection.execute(query)]
