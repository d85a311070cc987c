"""The ingest, through which every fetched or pushed post reaches the warehouse."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from operator import is_
from types import TracebackType

from nextpoll.ids import bounded_id
from nextpoll.posts import Post
from scrapers.platforms.adapter import Adapter, Call, Kind, Page
from scrapers.platforms.listings import ListingPage
from warehouse.collection.interactions import keep_two_levels, store_comments, store_reposts
from warehouse.database import Connection, storable
from warehouse.datasets import lock_dataset
from warehouse.feeds import withdrawals
from warehouse.feeds.articles import queue_new
from warehouse.feeds.profiles import store_profile, update_feed
from warehouse.feeds.revisions import posts_alike, revise_posts
from warehouse.feeds.sightings import posts_in
from warehouse.feeds.tombstones import deleted_ids
from warehouse.feeds.versions import record_edits
from warehouse.posts import Head, post_heads, post_keys, store_posts


@dataclass(frozen=True, slots=True)
class IngestedPage:
    """What became of a page. Its posts stand once each, under the ids that they are stored by."""

    page: Page
    new: Sequence[Post] = ()
    # The keys of the posts that were there before, by id. One that the user deleted has 0.
    keys: Mapping[str, int] | None = None

    def known(self, last_key: int) -> set[str]:
        """Return the ids of the posts that were stored when the newest key was ``last_key``."""
        return {post_id for post_id, key in (self.keys or {}).items() if key <= last_key}


class Ingest:
    """Stores pages of a dataset's feeds within one transaction, at most one page of each feed.

    It decides which entries are the same post, bounds their ids, keeps deleted posts and expired
    text away, and notes edits and withdrawals. New posts are inserted together when the ``with``
    block ends.
    """

    def __init__(self, connection: Connection, dataset: str, now: int) -> None:
        self._connection, self._dataset, self._now = connection, dataset, now
        self._to_store: dict[int, list[Post]] = {}
        self._new: dict[int, list[Post]] = {}
        self._withdrawn: dict[int, Sequence[str]] = {}
        self._newest_pages: dict[int, list[str]] = {}
        self._were_empty: set[int] = set()

    def __enter__(self) -> "Ingest":
        lock_dataset(self._connection, self._dataset)
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        if error:
            return
        connection, dataset, now = self._connection, self._dataset, self._now
        if self._to_store and store_posts(connection, dataset, self._to_store, now):
            queue_new(connection, dataset, self._new, now)
        for feed_key, ids in self._withdrawn.items():
            keys = post_keys(connection, feed_key, ids).values()
            withdrawals.withdraw(connection, dataset, keys, now)
        withdrawals.follow_newest_pages(
            connection, dataset, self._newest_pages, self._were_empty, now
        )

    def store_page(
        self,
        feed_key: int,
        adapter: Adapter,
        page: Page,
        call: Call | None = None,
        revise_above: int | None = None,
        reread: bool = False,
        is_empty: bool = False,
        is_newest: bool = False,
    ) -> IngestedPage:
        """Store a page, or as much of it as the ``call`` wanted.

        Posts that are stored already have their counts refreshed and their edits kept. Those
        with a key above ``revise_above`` also take the rest of what the page says of them. An
        old response that is ``reread`` shows no edits. A caller that knows that the feed
        ``is_empty`` spares the search for stored posts. A page that ``is_newest`` is compared
        with the last such page, for posts that have vanished.
        """
        connection = self._connection
        for profile in page.profiles:
            store_profile(connection, adapter.platform, profile, self._now)
        if call and call.post_id:
            page = _trimmed(page, call.wanted)
            self._store_interactions(feed_key, call, page)
        else:
            update_feed(connection, feed_key, page.state, page.source, page.title, page.notes)
        if isinstance(page, ListingPage):
            page = replace(page, posts=posts_in(connection, feed_key, page.listed, self._now))
        if page.withdrawn and not reread:
            self._withdrawn[feed_key] = [bounded_id(storable(i) or "") for i in page.withdrawn]
        if not (page.posts or page.reactions):
            return IngestedPage(page)

        page, heads = self._identified(feed_key, adapter, page, is_empty)
        page = _trimmed(page, call.wanted if call else None)
        old = [post for post in page.posts if post.post_id in heads]
        new = [post for post in page.posts if post.post_id not in heads]
        deleted = deleted_ids(connection, feed_key, new)
        new = [_with_bounded_references(post) for post in new if post.post_id not in deleted]
        revised = [
            _with_bounded_references(post)
            for post in old
            if revise_above is not None and heads[post.post_id].key > revise_above
        ]
        if revised:
            revise_posts(connection, self._dataset, feed_key, revised, reread)
        if old and not reread:
            self._note_changes(feed_key, adapter, [(heads[post.post_id], post) for post in old])
        if old and call and adapter.lists_every_post and not reread:
            missing = withdrawals.left_out(connection, feed_key, page.posts)
            withdrawals.withdraw(connection, self._dataset, missing, self._now)
        if is_newest and adapter.shows_withdrawals:
            self._newest_pages[feed_key] = [
                p.post_id for p in page.posts if p.post_id not in deleted
            ]
        if is_empty:
            self._were_empty.add(feed_key)
        counted = [post for post in old if post.reactions] + [
            Post(post_id, None, reactions=page.reactions[post_id])
            for post_id in post_keys(connection, feed_key, page.reactions)
        ]
        if new or counted:
            # Oldest first, for those who read posts in the order of their arrival.
            self._to_store[feed_key] = sorted(new, key=lambda p: p.published_at or 0) + counted
            self._new[feed_key] = new
        keys = {post.post_id: heads[post.post_id].key for post in old}
        return IngestedPage(page, new, keys | dict.fromkeys(deleted, 0))

    def _note_changes(
        self, feed_key: int, adapter: Adapter, known: Sequence[tuple[Head, Post]]
    ) -> None:
        said_to_be_gone = self._withdrawn.get(feed_key, ())
        known = [(head, post) for head, post in known if post.post_id not in said_to_be_gone]
        if back := [head.key for head, _ in known if head.withdrawn_at]:
            withdrawals.restore(self._connection, self._dataset, back, self._now)
        erases = adapter.platform in withdrawals.ERASING_PLATFORMS
        record_edits(self._connection, self._dataset, known, erases, self._now)

    def _store_interactions(self, feed_key: int, call: Call, page: Page) -> None:
        for post_key in post_keys(self._connection, feed_key, [call.post_id or ""]).values():
            store_comments(self._connection, post_key, page.comments, self._now)
            store_reposts(self._connection, post_key, page.reposts, self._now)
            if call.kind is Kind.COMMENTS and page.next is None:
                keep_two_levels(self._connection, post_key)

    def _identified(
        self, feed_key: int, adapter: Adapter, page: Page, is_empty: bool
    ) -> tuple[Page, dict[str, Head]]:
        """Return the page with each post once under its final id, and the stored ones' heads."""
        found = [_named(post, storable(post.post_id) or "") for post in page.posts]
        heads = post_heads(self._connection, feed_key, [p.post_id for p in found if not is_empty])
        # A long id that an earlier release stored whole stays as it is.
        named: Sequence[Post] = [
            post if post.post_id in heads else _named(post, bounded_id(post.post_id))
            for post in found
        ]
        # Looking for lookalikes reads the feed's whole history, and most polls find nothing new.
        may_have_twins = adapter.needs_stored_posts and not is_empty
        if may_have_twins and not all(_is_same(p, heads.get(p.post_id)) for p in named):
            named = adapter.identify(named, posts_alike(self._connection, feed_key, named))
        if renamed := [
            n.post_id for o, n in zip(found, named, strict=True) if o.post_id != n.post_id
        ]:
            heads |= post_heads(self._connection, feed_key, renamed)
        if len({post.post_id for post in named}) == len(named) and all(map(is_, named, page.posts)):
            return page, heads  # As it mostly is, nothing was renamed.
        ids = {old.post_id: new.post_id for old, new in zip(page.posts, named, strict=True)}
        distinct: dict[str, Post] = {}
        for post in named:
            distinct.setdefault(post.post_id, post)
        interactions = [
            replace(call, post_id=ids[call.post_id]) if call.post_id in ids else call
            for call in page.interactions
        ]
        return replace(page, posts=list(distinct.values()), interactions=interactions), heads


def _named(post: Post, post_id: str) -> Post:
    return post if post.post_id == post_id else replace(post, post_id=post_id)


def _with_bounded_references(post: Post) -> Post:
    if not (post.reply_to or post.repost_of):
        return post
    reply_to, repost_of = (name and bounded_id(name) for name in (post.reply_to, post.repost_of))
    return replace(post, reply_to=reply_to, repost_of=repost_of)


def _is_same(post: Post, head: Head | None) -> bool:
    stated = (post.url, post.title, post.published_at)
    return head is not None and (head.url, head.title, head.published_at) == stated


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
