"""The parts that queries for posts share: a post's time, its text and the name of its feed."""

from typing import Any

import sqlalchemy as sa

from nextpoll.posts import ARTICLE_BREAK, is_credible
from warehouse.tables.imports import IS_STORED
from warehouse.tables.posts import feeds, posts, profiles

# How much of a post is searched, and so shown.
MAX_CHARACTERS = 20_000

_stated, _seen = posts.c.published_at, posts.c.first_seen_at
POST_TIME = sa.case((is_credible(_stated, _seen), _stated), else_=_seen)

_OWN_TEXT = sa.func.coalesce(posts.c.title + "\n" + posts.c.text, posts.c.title, posts.c.text, "")
POST_TEXT = _OWN_TEXT + sa.func.coalesce(ARTICLE_BREAK + posts.c.full_text, "")

# This is a subquery and not a join, so that a scan of all feeds looks up only those that need it.
_HANDLE = sa.select(profiles.c.handle).where(profiles.c.key == feeds.c.profile_key)
FEED_NAME = sa.func.coalesce(
    sa.func.nullif(feeds.c.title, ""), _HANDLE.correlate(feeds).scalar_subquery(), feeds.c.feed_id
)


def select_posts(dataset: str, *columns: Any) -> sa.Select[Any]:
    """Select from a dataset's stored posts and their feeds, for a reader that goes by key."""
    return (
        sa.select(*columns)
        # "+ 0" keeps the planner on the primary key, instead of sorting the whole dataset.
        .join_from(posts, feeds, posts.c.feed_key + 0 == feeds.c.key)
        .where(feeds.c.dataset == dataset, IS_STORED)
    )


def keys_of(dataset: str, newest_first: bool = False) -> sa.Select[int]:
    order = posts.c.key.desc() if newest_first else posts.c.key
    return select_posts(dataset, posts.c.key).order_by(order)
