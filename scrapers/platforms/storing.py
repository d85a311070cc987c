"""Stores what a page of a feed said."""

from dataclasses import replace

from nextpoll.posts import Post
from scrapers.platforms.adapter import Adapter, Call, Kind, Page
from warehouse.collection.interactions import keep_two_levels, store_comments, store_reposts
from warehouse.database import Connection
from warehouse.datasets import lock_dataset
from warehouse.feeds.profiles import store_profile, update_feed
from warehouse.feeds.revisions import posts_alike
from warehouse.posts import post_keys, store_posts


def store_page(
    connection: Connection,
    dataset: str,
    feed_key: int,
    adapter: Adapter,
    call: Call,
    page: Page,
    now: int,
) -> tuple[Page, list[Post]]:
    """Store as much as the call wanted. Returns the page as stored, and its new posts."""
    lock_dataset(connection, dataset)
    page = _trimmed(_identified(connection, feed_key, adapter, page), call.wanted)
    for profile in page.profiles:
        store_profile(connection, adapter.platform, profile, now)
    if call.post_id:
        for post_key in post_keys(connection, feed_key, [call.post_id]).values():
            store_comments(connection, post_key, page.comments, now)
            store_reposts(connection, post_key, page.reposts, now)
            if call.kind is Kind.COMMENTS and page.next is None:
                keep_two_levels(connection, post_key)
    else:
        update_feed(connection, feed_key, page.state, page.source, page.title)
    # Posts that are stored already have only their reactions refreshed.
    counted = [
        Post(post_id, None, reactions=page.reactions[post_id])
        for post_id in post_keys(connection, feed_key, page.reactions)
    ]
    if not (found := [*page.posts, *counted]):
        return page, []
    return page, store_posts(connection, dataset, {feed_key: found}, now)[feed_key]


def _identified(connection: Connection, feed_key: int, adapter: Adapter, page: Page) -> Page:
    """The page with each post once, under the id that it is or will be stored by."""
    posts = page.posts
    if adapter.needs_stored_posts and posts:
        posts = adapter.identify(posts, posts_alike(connection, feed_key, posts))
    ids = {old.post_id: new.post_id for old, new in zip(page.posts, posts, strict=True)}
    distinct: dict[str, Post] = {}
    for post in posts:
        distinct.setdefault(post.post_id, post)
    interactions = [
        replace(call, post_id=ids[call.post_id]) if call.post_id in ids else call
        for call in page.interactions
    ]
    return replace(page, posts=list(distinct.values()), interactions=interactions)


def _trimmed(page: Page, wanted: int | None) -> Page:
    if wanted is None or len(page.posts) + len(page.comments) + len(page.reposts) < wanted:
        return page
    posts = page.posts
    if len(posts) > wanted and all(post.published_at is not None for post in posts):
        # Web feeds come in any order.
        posts = sorted(posts, key=lambda post: post.published_at or 0, reverse=True)
    return replace(
        page,
        posts=posts[:wanted],
        comments=page.comments[:wanted],
        reposts=page.reposts[:wanted],
        next=None,
    )
