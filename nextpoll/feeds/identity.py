"""Decides which entries are the same post, though GUIDs may be absent, shared or regenerated."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from nextpoll.feeds.feed import FeedEntry
from nextpoll.ids import id_digest
from nextpoll.posts import Post
from nextpoll.times import MINUTE
from nextpoll.webpages.urls import permalink_key

# Ids are indexed, and PostgreSQL's indexes take about 2,700 bytes a row.
_LONGEST_ID = 600

_Likeness = Callable[[Post], tuple[object, ...] | None]


def with_ids(entries: Sequence[FeedEntry]) -> list[FeedEntry]:
    """Name one document's entries by their GUID, else their link, else a digest of their content.

    A GUID or link that several entries share identifies none of them.
    """
    entries = list({(entry.post_id, *_content(entry)): entry for entry in entries}.values())
    guids = Counter(entry.post_id for entry in entries)
    urls = Counter(entry.url for entry in entries)
    headlines = Counter(_content(entry)[:3] for entry in entries)
    named: dict[str, FeedEntry] = {}
    for entry in entries:
        if len(entry.post_id) > _LONGEST_ID and guids[entry.post_id] == 1:
            entry = replace(entry, post_id=id_digest(entry.post_id))
        elif not entry.post_id or guids[entry.post_id] > 1:
            if entry.url and urls[entry.url] == 1 and entry.url not in guids:
                stand_in = entry.url if len(entry.url) <= _LONGEST_ID else id_digest(entry.url)
            elif entry.title and headlines[_content(entry)[:3]] == 1:
                stand_in = id_digest(*_content(entry)[:3])  # So that its text may be corrected.
            else:
                stand_in = id_digest(*_content(entry))
            entry = replace(entry, post_id=stand_in, has_guid=False)
        if entry.has_guid or any(_content(entry)):
            named.setdefault(entry.post_id, entry)
    return list(named.values())


def identify(posts: Sequence[Post], stored: Sequence[Post]) -> list[Post]:
    """Give each post, in order, the id of the stored post that it is, or a free one.

    ``stored`` must hold every post of the feed that shares an id, URL, title or time with one,
    or the text of one that has no title.
    """
    by_id = {post.post_id: post for post in stored}
    final = {
        post.post_id: post.post_id
        for post in posts
        if post.post_id in by_id and _content(post)[:3] == _content(by_id[post.post_id])[:3]
    }
    if not stored or len(final) == len(posts):
        return list(posts)
    final |= _renamed([post for post in posts if post.post_id not in final], posts, stored)
    final |= _same_words(posts, stored, final, _on_any_host)
    if _is_restamped(posts):
        stamps = {post.published_at for post in posts}
        earlier = [old for old in stored if old.published_at not in stamps or old.post_id in final]
        final |= _same_words(posts, earlier, final, _at_any_time)
    taken = set(final.values())
    urls = Counter(known.url for known in stored)
    for post in posts:
        if post.post_id not in final and (old := by_id.get(post.post_id)):
            is_edit = old.post_id not in taken and _is_edited(post, old, urls[post.url] > 1)
            final[post.post_id] = (
                old.post_id if is_edit else id_digest(post.post_id, *_content(post))
            )
    return [replace(post, post_id=final.get(post.post_id, post.post_id)) for post in posts]


def _renamed(
    unmatched: Sequence[Post], posts: Sequence[Post], stored: Sequence[Post]
) -> dict[str, str]:
    """Find the stored ids of posts that came back with their link, title and time, but a new id."""
    matched = {post.post_id for post in posts} - {post.post_id for post in unmatched}
    guids_hold = any(_has_guid(post) and post.post_id in matched for post in posts)
    urls = Counter(post.url for post in posts)
    twins = Counter(map(_likeness, posts))
    lookalikes: dict[object, list[str]] = defaultdict(list)
    for old in stored:
        if old.post_id not in matched:
            lookalikes[_likeness(old), None].append(old.post_id)
            lookalikes[_likeness(old), old.text or ""].append(old.post_id)

    renamed: dict[str, str] = {}
    for post in unmatched:
        likeness = _likeness(post)
        evidence = sum(map(bool, likeness))
        has_own_link = post.url and urls[post.url] == 1
        if evidence < 3 and _has_guid(post) and guids_hold and not has_own_link:
            continue
        if evidence + bool(post.text) < (2 if _has_guid(post) else 1):
            continue
        text_decides = twins[likeness] > 1 or (evidence < 3 if _has_guid(post) else not post.title)
        candidates = lookalikes[likeness, (post.text or "") if text_decides else None]
        if candidates:
            renamed[post.post_id] = candidates.pop()
    return renamed


def _same_words(
    posts: Sequence[Post], stored: Sequence[Post], final: dict[str, str], likeness: _Likeness
) -> dict[str, str]:
    """Find the stored ids of the remaining posts that say exactly what a vanished one said."""
    present = {*final.values(), *(post.post_id for post in posts)}
    vanished = {likeness(old): old.post_id for old in stored if old.post_id not in present}
    known = {old.post_id for old in stored}
    return {
        post.post_id: vanished.pop(key)
        for post in posts
        if post.post_id not in final and post.post_id not in known
        if (key := likeness(post)) and key in vanished
    }


def _on_any_host(post: Post) -> tuple[object, ...] | None:
    """Describe a post of a site that builds its ids and links from any of its host names."""
    path = permalink_key(post.url or "").partition("/")[2]
    return (path, *_content(post)[1:]) if path and (post.title or post.text) else None


def _at_any_time(post: Post) -> tuple[object, ...] | None:
    return (*_likeness(post)[:2], post.text) if post.title or post.text else None


def _is_restamped(posts: Sequence[Post]) -> bool:
    """Tell whether all entries seem to bear the time of the fetch. Otherwise words may recur."""
    times = [post.published_at for post in posts if post.published_at is not None]
    is_alone = len(posts) == 1 and _has_guid(posts[0])
    return bool(times and not is_alone and max(times) - min(times) <= MINUTE)


def _is_edited(post: Post, old: Post, url_is_shared: bool) -> bool:
    """Tell whether a post that has the id of a stored one, but differs, is still that one."""
    pairs = list(zip(_content(post), _content(old), strict=True))
    same_url, same_title, same_time, same_text = (bool(new) and new == was for new, was in pairs)
    changes = sum(bool(new and was and new != was) for new, was in pairs)
    if _has_guid(post):
        return same_url or same_title or same_time or same_text or changes < 3
    if url_is_shared and post.post_id == post.url:
        return False
    return changes < 2 or same_time


def _has_guid(post: Post) -> bool:
    return not isinstance(post, FeedEntry) or post.has_guid


def _content(post: Post) -> tuple[str | None, str | None, int | None, str | None]:
    return post.url, post.title, post.published_at, post.text


def _likeness(post: Post) -> tuple[str, str | None, int | None]:
    return permalink_key(post.url or ""), post.title, post.published_at
