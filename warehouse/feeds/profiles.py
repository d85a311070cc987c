"""Profiles, and what fetching learns of a feed."""

from dataclasses import asdict
from typing import Any

import sqlalchemy as sa

from nextpoll.collection.accounts import Profile
from nextpoll.ids import bounded_id
from nextpoll.posts import FeedState
from warehouse.database import Connection, insert, storable
from warehouse.datasets import add_feed, lock_dataset
from warehouse.tables.posts import feeds, profiles

_NEW = {
    name: sa.func.coalesce(sa.bindparam(f"new_{name}", type_=sa.Text), feeds.c[name])
    for name in ("source", "title", "state", "notes")
}
_IS_PAUSED = feeds.c.state == FeedState.PAUSED.value
_KEPT = {
    "state": sa.case((_IS_PAUSED, feeds.c.state), else_=_NEW["state"]),
    "title": sa.case((feeds.c.has_own_title, feeds.c.title), else_=_NEW["title"]),
}
_UPDATE_FEED = feeds.update().where(feeds.c.key == sa.bindparam("feed_key")).values(_NEW | _KEPT)


def store_profile(connection: Connection, platform: str, profile: Profile, now: int) -> int:
    """Store a profile and return its key. What a brief view of it leaves out is kept."""
    values: dict[str, Any] = {
        name: storable(value) if isinstance(value, str) else value
        for name, value in asdict(profile).items()
        if value is not None and name != "source"
    }
    values["profile_id"] = bounded_id(values["profile_id"])
    connection.execute(
        insert(connection, profiles)
        .values(platform=platform, observed_at=now, **values)
        .on_conflict_do_update(
            index_elements=["platform", "profile_id"],
            set_={**values, "observed_at": now},
            where=profiles.c.observed_at <= now,
        )
    )
    found = sa.select(profiles.c.key).where(
        profiles.c.platform == platform, profiles.c.profile_id == values["profile_id"]
    )
    return int(connection.execute(found).scalar_one())


def feed_id_of(platform: str, profile_id: str) -> str:
    return f"{platform}:{bounded_id(storable(profile_id) or '')}"


def watch_profile(
    connection: Connection, dataset: str, platform: str, base_url: str, profile: Profile, now: int
) -> int:
    """Add the profile's feed to the dataset, and return the feed's key."""
    lock_dataset(connection, dataset)  # Before the profile, as every writer does.
    return add_feed(
        connection,
        dataset,
        feed_id_of(platform, profile.profile_id),
        platform=platform,
        source=profile.source,
        base_url=base_url,
        title=profile.display_name or profile.handle,
        profile_key=store_profile(connection, platform, profile, now),
        now=now,
    )


def update_feed(
    connection: Connection,
    feed_key: int,
    state: FeedState | None,
    source: str | None,
    title: str | None,
    notes: str | None = None,
) -> None:
    """Change the values of a feed that are given. The user's pause and own title stay."""
    if state or source or title or notes is not None:
        texts = {"new_source": storable(source) or None, "new_title": storable(title) or None}
        values = {"feed_key": feed_key, "new_state": state.value if state else None, **texts}
        connection.execute(_UPDATE_FEED, values | {"new_notes": storable(notes)})
